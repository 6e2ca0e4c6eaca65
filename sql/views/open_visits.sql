CREATE OR REPLACE VIEW wayline_internal.open_visits AS
SELECT u.dataset, service_date, day_type, wayline_internal.period_at(schedule_departure_time, timezone, starts, periods) AS period,
       hour, route_id, direction_id, stop_id, timepoint OR NOT timepoints_only AS judged,
       coalesce(route_names ->> route_id, route_id) AS route_name
FROM unseen_visits u
JOIN (SELECT t.dataset, date, day_type, d.timezone, starts, periods,
             (settings #>> '{on_time,timepoints_only}')::boolean AS timepoints_only,
             (SELECT jsonb_object_agg(route_id, route_name) FROM route_shapes r JOIN day_versions u USING (dataset, version)
              WHERE (u.dataset, u.date, u.layer) = (t.dataset, t.date, 'route_shapes')) AS route_names
      FROM day_types t JOIN day_divisions d USING (dataset) JOIN dataset_settings USING (dataset) OFFSET 0) AS s
    ON (s.dataset, s.date) = (u.dataset, service_date);
COMMENT ON VIEW wayline_internal.open_visits IS 'The unseen visits, as the measures judge them.';
