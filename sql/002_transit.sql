-- Contextualized pings and the reference layers that they join to.

CREATE TABLE stops (
    dataset text NOT NULL,
    version text NOT NULL,
    run_id text NOT NULL,
    stop_id text NOT NULL,
    stop_name text,
    lon double precision NOT NULL,
    lat double precision NOT NULL,
    geom geometry(Point, 4326) GENERATED ALWAYS AS (ST_SetSRID(ST_MakePoint(lon, lat), 4326)) STORED,
    PRIMARY KEY (dataset, version, stop_id)
);
CREATE INDEX ON stops USING gist (geom);
CALL wayline_internal.describe('stops', 'The stops of each GTFS version.',
    'stop_id: GTFS stop_id.',
    'stop_name: GTFS stop_name.');

CREATE TABLE route_shapes (
    dataset text NOT NULL,
    version text NOT NULL,
    run_id text NOT NULL,
    shape_id text NOT NULL,
    route_id text NOT NULL,
    route_name text,
    from_stops boolean NOT NULL,
    length_m double precision NOT NULL,
    geom geometry(LineString, 4326) NOT NULL,
    PRIMARY KEY (dataset, version, route_id, shape_id)
);
CREATE INDEX ON route_shapes USING gist (geom);
CALL wayline_internal.describe('route_shapes', 'The paths that each route takes, for each GTFS version.',
    'shape_id: GTFS shape_id, or stops- and a hash where the GTFS has no shape.',
    'route_id: GTFS route_id.',
    'route_name: The route''s short name, or else its long name.',
    'from_stops: True where the path is straight lines between stops, for lack of a shape.',
    'length_m: Length of the path in metres.');

CREATE TABLE streets (
    dataset text NOT NULL,
    version text NOT NULL,
    run_id text NOT NULL,
    street_id text NOT NULL,
    street_name text,
    geom geometry(LineString, 4326) NOT NULL,
    PRIMARY KEY (dataset, version, street_id)
);
CREATE INDEX ON streets USING gist (geom);
CALL wayline_internal.describe('streets', 'The lines of the street layer, in the area that the GTFS serves.',
    'street_id: way/ and the OpenStreetMap id, or a hash of the name and the geometry.',
    'street_name: Name of the street, if the layer has one.');

CREATE TABLE intersections (
    dataset text NOT NULL,
    version text NOT NULL,
    run_id text NOT NULL,
    intersection_id text NOT NULL,
    street_names text,
    lon double precision NOT NULL,
    lat double precision NOT NULL,
    geom geometry(Point, 4326) GENERATED ALWAYS AS (ST_SetSRID(ST_MakePoint(lon, lat), 4326)) STORED,
    PRIMARY KEY (dataset, version, intersection_id)
);
CREATE INDEX ON intersections USING gist (geom);
CALL wayline_internal.describe('intersections', 'Places where three or more arms of streets meet.',
    'intersection_id: A hash of the position.',
    'street_names: The streets that meet, joined by " & ".');

CREATE TABLE pings (
    dataset text NOT NULL,
    service_date date NOT NULL,
    run_id text NOT NULL,
    route_id text NOT NULL,
    trip_id text NOT NULL,
    vehicle_id text NOT NULL,
    time timestamptz NOT NULL,
    lon double precision NOT NULL,
    lat double precision NOT NULL,
    motion text NOT NULL,
    motion_class text,
    street_name text,
    stop_id text,
    stop_sequence integer,
    direction text,
    intersection_id text,
    arrival_time timestamptz,
    departure_time timestamptz,
    trip_index integer NOT NULL,
    trip_role text,
    trip_id_performed text NOT NULL,
    shape_id text,
    street_id text,
    along_m real,
    off_route_m real,
    speed_mps real,
    incomplete boolean NOT NULL,
    source_file_id bigint NOT NULL,
    source_row bigint NOT NULL,
    extra jsonb,
    geom geometry(Point, 4326) GENERATED ALWAYS AS (ST_SetSRID(ST_MakePoint(lon, lat), 4326)) STORED,
    PRIMARY KEY (dataset, service_date, vehicle_id, time)
) PARTITION BY LIST (dataset);
CREATE INDEX ON pings (route_id);
CREATE INDEX ON pings USING gist (geom);
CALL wayline_internal.describe('pings', 'Cleaned vehicle positions, with their context.',
    'route_id: The trip''s route in the GTFS; for other trips the feed''s, or N/A.',
    'trip_id: The feed''s trip id, after source.trip_id_pattern.',
    'vehicle_id: The vehicle.',
    'time: When the position was taken.',
    'motion: move if farther than context.move_m from the trip''s previous ping, otherwise stop.',
    'motion_class: stopover or passing near one of the trip''s stops, suspension or running elsewhere; null if the GTFS lacks the trip.',
    'street_name: The street that the route follows here, or "wrong street segment" outside the route''s buffer.',
    'stop_id: The stop, for stopover and passing. See stops.',
    'stop_sequence: GTFS stop_sequence of that stop in the trip.',
    'direction: outbound or return.',
    'intersection_id: The nearest intersection within context.intersection_radius_m. See intersections.',
    'arrival_time: For a stopover, the first stopover ping of this visit to the stop.',
    'departure_time: For a stopover, the last stopover ping of this visit to the stop.',
    'trip_index: Number of the ping in its trip, from 1.',
    'trip_role: origin for the trip''s first ping, destination for its last.',
    'trip_id_performed: One id for each trip as one vehicle drove it, unique within the service date.',
    'shape_id: The trip''s path. See route_shapes.',
    'street_id: The street of street_name. See streets.',
    'along_m: Metres along the trip''s path; null far from it.',
    'off_route_m: Metres from the trip''s path; null far from it.',
    'speed_mps: Speed as the feed reported it, in metres a second.',
    'incomplete: Whether the trip lacks cleaning.max_missing_s or more of its reports.');
