-- wayline.trajectories.places finds these rows whenever an object's stays are published.
CREATE OR REPLACE VIEW tours AS
SELECT dataset, date, run_id, object_id, start_time, end_time, stops, via_work FROM wayline_internal.found_tours;

CALL wayline_internal.describe('tours',
    'From leaving home to coming back, with at least one stop and no break in the trace.',
    'object_id: The person or vehicle.',
    'start_time: When the object left home.',
    'end_time: When it was back.',
    'stops: Stays on the way.',
    'via_work: Whether one of them was at work.');
