-- wayline.trajectories.places finds these rows whenever an object's stays are published.
CREATE OR REPLACE VIEW mobility_measures AS
SELECT dataset, run_id, object_id, visits, places, round(radius_of_gyration_m::numeric, 2)::float8 AS radius_of_gyration_m,
       round(k_radius_of_gyration_m::numeric, 2)::float8 AS k_radius_of_gyration_m,
       random_entropy, uncorrelated_entropy, real_entropy
FROM wayline_internal.found_measures;

CALL wayline_internal.describe('mobility_measures', 'Measures over each object''s visits on all published dates.',
    'run_id: The latest run that contributed.',
    'object_id: The person or vehicle.',
    'visits: Number of visits.',
    'places: Number of places.',
    'radius_of_gyration_m: Root mean square distance of the visits from their centre.',
    'k_radius_of_gyration_m: The same, over the visits to the two most visited places.',
    'random_entropy: The logarithm of the number of places, in bits.',
    'uncorrelated_entropy: The entropy of the places'' frequencies, in bits.',
    'real_entropy: The Lempel-Ziv estimate of the entropy of their sequence, in bits.');
