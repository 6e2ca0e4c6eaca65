CREATE OR REPLACE VIEW tracked_days AS
SELECT dataset, date, max(run_id) AS run_id, object_id, sum(tracked_s)::double precision AS tracked_s,
       round(sum(trips)::numeric, 9)::double precision AS trips
FROM (SELECT dataset, date, run_id, object_id, until_s - from_s AS tracked_s, 0 AS trips FROM wayline_internal.found_tracking
      UNION ALL
      SELECT dataset, date, NULL, object_id, 0, per_s * (until_s - from_s) FROM wayline_internal.found_trips) AS own
GROUP BY dataset, date, object_id
HAVING date <= (SELECT max(date) FROM published_days p WHERE p.dataset = own.dataset);

CALL wayline_internal.describe('tracked_days', 'How long each object was tracked on each date, and the trips that od_matrix counts.',
    'run_id: The latest run that contributed.',
    'object_id: The person or vehicle.',
    'tracked_s: Seconds in which a trip would have been counted. By the local clock, so a whole date always has 86,400.',
    'trips: Trips from stay to stay that began in that time. One that may have begun on either of two dates is shared.');
