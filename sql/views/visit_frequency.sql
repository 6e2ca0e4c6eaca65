-- wayline.trajectories.places finds these rows whenever an object's stays are published.
CREATE OR REPLACE VIEW visit_frequency AS
SELECT dataset, run_id, object_id, place, stays AS visits, frequency, rank FROM wayline_internal.found_places;

CALL wayline_internal.describe('visit_frequency', 'Each object''s places by their number of visits.',
    'run_id: The latest run that contributed.',
    'object_id: The person or vehicle.',
    'place: See places.',
    'visits: Stays there.',
    'frequency: Their share of the object''s stays.',
    'rank: 1 for the most visited. Of two with as many visits, the longer visited comes first.');
