-- wayline.trajectories.places finds these rows whenever an object's stays are published.
CREATE OR REPLACE VIEW daily_motifs AS
SELECT dataset, date, run_id, object_id, label, places, trips FROM wayline_internal.found_motifs m
WHERE date <= (SELECT max(date) FROM published_days p WHERE p.dataset = m.dataset);

CALL wayline_internal.describe('daily_motifs',
    'The network of each object''s places on each day from 03:00 that was tracked well enough.',
    'run_id: The latest run that contributed.',
    'object_id: The person or vehicle.',
    'label: The shortest walk along all links, as ABA. A is a day in one place, and other has over 12 links.',
    'places: Distinct places.',
    'trips: Trips from stay to stay.');
