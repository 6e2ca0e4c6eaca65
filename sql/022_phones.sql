-- Stays, trips and legs say whether they were observed or inferred, and a fix says whether it was invented.
-- The new columns are null on dates that were published without them.

ALTER TABLE points ADD invented text;
CALL wayline_internal.describe('points', 'The cleaned fixes, unless publish_points is false.',
    'invented: Null for a recorded fix. From a Timeline: visit, activity, or path for a point whose time is estimated.');

ALTER TABLE object_days ALTER distance_m DROP NOT NULL, ADD trips bigint;
CALL wayline_internal.describe('object_days', 'How well each object was tracked on each date, and how far it went.',
    'distance_m: The length of the trips that start on the date.',
    'radius_of_gyration_m: Root mean square distance of the date''s fixes from their centre, without stray ones.',
    'trips: The trips that start on the date.');

ALTER TABLE stays
    ADD basis text,
    ADD gap_s double precision,
    ADD gap_start timestamptz,
    ADD gap_end timestamptz;
CALL wayline_internal.describe('stays', 'Times spent in one place, on the date when they start. For transit, stop visits.',
    'linked: Whether the object has a previous stay, with a possible way and no long silence since.',
    'basis: inferred if most of its time has no recorded fixes, and otherwise observed. Only the robust method tells.',
    'gap_s: Seconds without recorded fixes, in silences of over 20 minutes.',
    'gap_start: Start of the longest silence.',
    'gap_end: End of the longest silence.');

ALTER TABLE trips
    ADD basis text,
    ADD start_error_s double precision;
CALL wayline_internal.describe('trips', 'Travel between stays, or to or from where the trace is lost, on the date when it starts.',
    'mode: The mode of most of its distance.',
    'gap_s: Seconds of silence, which the path crosses in a straight line.',
    'from_stay: Whether it starts at a stay, and not where the trace is taken up.',
    'to_stay: Whether it ends at a stay, and not where the trace is lost.',
    'origin_lon: Longitude of its start.',
    'origin_lat: Latitude of its start.',
    'destination_lon: Longitude of its end.',
    'destination_lat: Latitude of its end.',
    'basis: inferred if most of its time lies in silences, and otherwise observed.',
    'start_error_s: For a trip somewhere within a silence, how much earlier or later it may have started; otherwise 0.');

ALTER TABLE legs ADD basis text;
CALL wayline_internal.describe('legs', 'The parts of trips that are made in one mode, on the date of their trip.',
    'mode: walk, bike, motor, air, or unknown where the fixes cannot show it.',
    'confidence: The chance that the mode is right, as calibrated on labelled travel; 0 for unknown.',
    'top_speed_mps: The speed that is exceeded for a tenth of the time above walking pace; null unless it was seen to ride or run.',
    'basis: inferred if most of its time lies in silences, and otherwise observed.');
