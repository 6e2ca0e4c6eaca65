-- wayline.trajectories.places finds these rows whenever an object's stays are published.
CREATE OR REPLACE VIEW places AS
SELECT dataset, run_id, object_id, place, role, lon, lat, stays, days, duration_s, night_s,
       ST_SetSRID(ST_MakePoint(lon, lat), 4326)::geometry(Point, 4326) AS geom, nights, likely_home
FROM wayline_internal.found_places;

CALL wayline_internal.describe('places',
    'Each object''s stays, grouped where they lie within places.radius_m of each other.',
    'object_id: The person or vehicle.',
    'place: 1 for the place where the object spends most time.',
    'role: home or work, as inferred; otherwise null.',
    'stays: Stays at the place.',
    'days: Dates on which one starts.',
    'duration_s: Their total length.',
    'night_s: The part of it between 22:00 and 06:00.',
    'nights: Nights spent there, judged from 02:00 to 05:00. A home has at least 2.',
    'likely_home: Whether it is the object''s likeliest home, even with too few nights to have that role.');
