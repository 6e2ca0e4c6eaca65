-- The links of the roads, the passes of trips over them, each trip's distance by road, and taxis' speeds.

CREATE TABLE street_links (
    dataset text NOT NULL,
    version text NOT NULL,
    run_id text NOT NULL,
    link_id text NOT NULL,
    way_id text NOT NULL,
    street_name text,
    road_class text NOT NULL,
    limit_mps double precision,
    length_m double precision NOT NULL,
    geom geometry(LineString, 4326) NOT NULL,
    PRIMARY KEY (dataset, version, link_id)
);
CREATE INDEX ON street_links USING gist (geom);
CALL wayline_internal.describe('street_links', 'The directed links of the roads, each from one junction of an OpenStreetMap way to the next.',
    'link_id: The OpenStreetMap ids of the way, of the link''s first node and of its last, joined by colons.',
    'way_id: The OpenStreetMap way.',
    'street_name: The way''s name, or else its ref.',
    'road_class: The way''s highway tag.',
    'limit_mps: The speed limit, if the way states one.',
    'length_m: Its length.');

CREATE TABLE street_passes (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    link_id text NOT NULL,
    way_id text NOT NULL,
    enter_time timestamptz NOT NULL,
    exit_time timestamptz NOT NULL,
    distance_m double precision NOT NULL,
    speed_mps double precision,
    at_stand boolean NOT NULL,
    step_s double precision NOT NULL,
    confidence double precision NOT NULL,
    mode text NOT NULL,
    trip_start_time timestamptz NOT NULL,
    geom geometry(LineString, 4326) NOT NULL,
    PRIMARY KEY (dataset, date, object_id, enter_time)
) PARTITION BY LIST (dataset);
CREATE INDEX ON street_passes USING gist (geom);
CALL wayline_internal.describe('street_passes', 'Each link that a trip took, on the date when it entered the link.',
    'object_id: The person or vehicle.',
    'link_id: The OpenStreetMap ids of the way, of the link''s first node and of its last, joined by colons.',
    'way_id: The OpenStreetMap way.',
    'enter_time: When it entered the link.',
    'exit_time: When it left the link.',
    'distance_m: The length of the link, or of the part at which a match begins or ends.',
    'speed_mps: Null unless the pass is timed, and so counts in street_speeds.',
    'at_stand: Whether its time holds a part of a stand, as for a passenger.',
    'step_s: The longest time between the fixes around it.',
    'confidence: The chance that the link was taken, as calibrated on synthetic drives.',
    'mode: motor, bike or unknown.',
    'trip_start_time: The start_time of its trip.');

ALTER TABLE trips ADD road_distance_m double precision,
    ADD unmatched_m double precision,
    ADD road_points bigint,
    ADD off_network_points bigint;
CALL wayline_internal.describe('trips', 'Travel between stays, or to or from where the trace is lost, on the date when it starts.',
    'road_distance_m: The length of its street passes. Null without roads, or without road travel.',
    'unmatched_m: The straight length of the road travel that is in no pass, because it is off the network or unrecorded.',
    'road_points: The fixes of its road travel.',
    'off_network_points: Those of them that are on no road of the map.');

CREATE TABLE driving_speeds (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    link_id text NOT NULL,
    speed_mps double precision NOT NULL,
    PRIMARY KEY (dataset, date, link_id)
) PARTITION BY LIST (dataset);
CALL wayline_internal.describe('driving_speeds', 'The speeds that the date''s scenarios drive at. A date without rows has OSRM''s own.',
    'link_id: The OpenStreetMap ids of the way, of the link''s first node and of its last, joined by colons.',
    'speed_mps: The speed between signals and turns. Divide it by the hour''s factor in travel_time_factors.');
