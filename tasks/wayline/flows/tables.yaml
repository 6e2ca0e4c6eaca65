# The tables of tiles, flows and motifs. wayline/tables/contract.py explains the keys.

stays:
  description: Times spent in one place, on the date when they start. For transit, stop visits.
  ordered: [[start_time, end_time]]
  working: [settled]
  columns:
    object_id:
      type: text
      required: true
      description: The person or vehicle; for transit, the service date and the trip performed.
    start_time: {type: timestamptz, required: true, description: Start of the stay.}
    end_time: {type: timestamptz, required: true, description: "End of the stay, on whatever date."}
    lon: {type: double precision, unit: degrees, min: -180, max: 180, description: "Longitude in degrees, WGS 84."}
    lat: {type: double precision, unit: degrees, min: -90, max: 90, description: "Latitude in degrees, WGS 84."}
    points: {type: bigint, description: Fixes in the stay; null where it was not found from fixes.}
    tile_id: {type: text, description: The tile; null outside all tiles.}
    linked:
      type: boolean
      required: true
      description: Whether the object has a previous stay, with a possible way and no long silence since.
    provisional:
      type: boolean
      required: true
      description: Whether a date that has not been run could still lengthen the stay.
    night_s:
      type: double precision
      required: true
      unit: s
      description: Seconds of the stay between 22:00 and 06:00.
    geom: {type: geometry, computed: true, description: "Geometry in EPSG:4326."}
    basis:
      type: text
      values: [observed, inferred]
      description: inferred if most of its time has no recorded fixes, and otherwise observed. Only the robust method tells.
    gap_s:
      type: double precision
      unit: s
      min: 0
      description: Seconds without recorded fixes, in silences of over 20 minutes.
    gap_start: {type: timestamptz, description: Start of the longest silence.}
    gap_end: {type: timestamptz, description: End of the longest silence.}

moves:
  description: Travel from one tile to the next, on the date of departure.
  ordered: [[departure_time, arrival_time]]
  working: [settled]
  columns:
    object_id: &object {type: text, required: true, description: The person or vehicle.}
    departure_time: {type: timestamptz, required: true, description: End of the stay at the origin.}
    arrival_time: {type: timestamptz, required: true, description: Start of the stay at the destination.}
    origin: &origin {type: text, required: true, description: Tile of departure.}
    destination: &destination {type: text, required: true, description: Tile of arrival.}
    distance_m: {type: double precision, unit: m, min: 0, description: Straight distance between the two stays.}
    origin_lon: {type: double precision, unit: degrees, description: Longitude of the stay at the origin.}
    origin_lat: {type: double precision, unit: degrees, description: Latitude of the stay at the origin.}
    destination_lon: {type: double precision, unit: degrees, description: Longitude of the stay at the destination.}
    destination_lat: {type: double precision, unit: degrees, description: Latitude of the stay at the destination.}
    geom: {type: geometry, computed: true, description: "Geometry in EPSG:4326."}

day_tiles:
  description: The tiles that a date uses, other than those in tile_polygons. See tiles.
  key: [tile_id]
  read_as: tiles
  headline: false
  columns:
    tile_id: {type: text, required: true, description: "The H3 cell, or an id that the source gave."}
    geom: {type: geometry, description: "Geometry in EPSG:4326."}

od_flow_parts:
  description: What each date adds to od_flows, with nothing withheld.
  working: [objects]
  read_as: od_flows
  headline: false
  columns:
    <<: &slot
      slot_start: {type: timestamptz, description: Start of the time slot; null when time is undivided.}
      slot_date: {type: date, description: Local date on which the slot starts.}
      slot_last_date:
        type: date
        description: For a slot of several days, the date on which its last day starts; otherwise slot_date.
    category: &category {type: text, description: "The labels of the dataset's categories, joined by \"/\"."}
    origin: *origin
    destination: *destination
    outflow: &outflow {type: bigint, required: true, description: Moves that depart in the slot.}
    inflow: &inflow {type: bigint, required: true, description: Moves that arrive in the slot.}
    witnesses: &witnesses {type: "text[]", description: "Up to 1,000 of the distinct objects behind the row."}

tile_flow_parts:
  description: What each date adds to tile_flows, with nothing withheld.
  working: [objects]
  read_as: tile_flows
  headline: false
  columns:
    <<: *slot
    category: *category
    tile_id: {type: text, required: true, description: The tile that moves leave and enter.}
    outflow: *outflow
    inflow: *inflow
    witnesses: *witnesses

motif_parts:
  description: What each date adds to motifs.
  read_as: motifs
  headline: false
  columns:
    <<: *slot
    object_id: *object
    label:
      type: text
      required: true
      description: The moves, with places lettered by first appearance, as ABA. A colon marks a break.
    moves: {type: bigint, required: true, description: Moves in the label.}
    first_departure: {type: timestamptz, required: true, description: Departure of the first move.}
    last_departure: {type: timestamptz, required: true, description: Departure of the last move.}

tile_polygons:
  description: The user's own tiles, repaired and merged by id. See tiles.
  stored: layer
  key: [tile_id]
  columns:
    tile_id: {type: text, required: true, description: The value of tiles.id_column.}
    geom: {type: geometry, required: true, description: "Geometry in EPSG:4326."}

streets:
  description: The lines of the street layer. For transit, those in the area that the GTFS serves.
  stored: layer
  key: [street_id]
  columns:
    street_id:
      type: text
      required: true
      description: way/ and the OpenStreetMap id, or a hash of the name and the geometry.
    street_name: {type: text, description: "Name of the street, if the layer has one."}
    geom: {type: geometry, required: true, description: "Geometry in EPSG:4326."}

found_stays:
  description: Stays before they are put in tiles.
  stored: lake
  working: [settled, basis, gap_s, gap_start, gap_end]
  columns:
    object_id: {type: text, required: true, description: Whose stay it is.}
    start_time: {type: timestamptz, required: true, description: When it began.}
    end_time: {type: timestamptz, required: true, description: When it ended.}
    lon: {type: double precision, unit: degrees, description: Its longitude.}
    lat: {type: double precision, unit: degrees, description: Its latitude.}
    tile_id: {type: text, description: "Its tile, if the source gives one."}
    points: {type: bigint, description: The number of its fixes.}
    linked: {type: boolean, description: Whether a link leads to it from the stay before.}
    provisional: {type: boolean, description: Whether later data may lengthen it.}

links:
  description: Ways from one place to the next, each of which becomes a move if both ends lie in tiles.
  stored: lake
  working: [settled]
  columns:
    object_id: {type: text, required: true, description: Who went.}
    departure_time: {type: timestamptz, required: true, description: When it left.}
    arrival_time: {type: timestamptz, required: true, description: When it arrived.}
    origin_lon: {type: double precision, unit: degrees, description: Longitude of the start.}
    origin_lat: {type: double precision, unit: degrees, description: Latitude of the start.}
    origin: {type: text, description: "The tile of the start, if the source gives one."}
    destination_lon: {type: double precision, unit: degrees, description: Longitude of the end.}
    destination_lat: {type: double precision, unit: degrees, description: Latitude of the end.}
    destination: {type: text, description: "The tile of the end, if the source gives one."}

stay_counts:
  description: Each partition's stays.
  stored: lake
  columns:
    rows: {type: bigint, required: true, description: All of them.}
    outside: {type: bigint, required: true, description: Those in no tile.}

link_counts:
  description: Each partition's links that made no move.
  stored: lake
  columns:
    no_tile: {type: bigint, required: true, description: Those with an end in no tile.}
    same_tile: {type: bigint, required: true, description: Those within one tile.}
    impossible: {type: bigint, required: true, description: Those too long for their time.}

stay_tiles: &used_tiles
  description: The tiles that a partition's rows lie in.
  stored: lake
  columns:
    tile_id: {type: text, required: true, description: The tile.}

move_tiles: *used_tiles
