-- wayline.trajectories.places finds these rows whenever an object's stays are published.
CREATE OR REPLACE VIEW visits AS
SELECT dataset, date, run_id, object_id, start_time, end_time, linked, place, role, lon, lat, jump_m, wait_s,
       places_so_far, ST_SetSRID(ST_MakePoint(lon, lat), 4326)::geometry(Point, 4326) AS geom, likely_home
FROM wayline_internal.found_visits;

CALL wayline_internal.describe('visits', 'Each stay at the centre of its place, with the step from the visit before.',
    'object_id: The person or vehicle.',
    'start_time: Start of the stay.',
    'end_time: End of the stay.',
    'linked: See stays.',
    'place: See places.',
    'role: home, work or null.',
    'jump_m: The jump length: the distance from the previous visit.',
    'wait_s: The waiting time: seconds since the start of the previous visit.',
    'places_so_far: Distinct places visited up to and including this visit.',
    'likely_home: See places.');
