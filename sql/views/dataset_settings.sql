-- A session raises the threshold with SET wayline.min_objects, as the Reports pages do for a viewer.
CREATE OR REPLACE VIEW dataset_settings AS
SELECT dataset, run_id, timezone,
       greatest(coalesce((SELECT t.min_objects FROM thresholds t WHERE t.dataset = r.dataset), (settings ->> 'min_objects')::int),
                CASE WHEN wayline_internal.is_owner() OR dataset IN (SELECT dataset FROM wayline_internal.transit_datasets)
                     THEN 1 ELSE 5 END,
                nullif(current_setting('wayline.min_objects', true), '')::int) AS min_objects,
       settings
FROM (SELECT DISTINCT ON (dataset) dataset, run_id, timezone, settings::jsonb AS settings
      FROM runs WHERE run_id IN (SELECT run_id FROM published_days) ORDER BY dataset, started_at DESC) AS r
OFFSET 0;  -- Once for each dataset, however many rows join to it.

CALL wayline_internal.describe('dataset_settings',
    'The settings of each dataset''s latest published run, which its views follow.',
    'timezone: The dataset''s time zone.',
    'min_objects: Aggregate views withhold the rows of fewer objects. For any role but the owner it is at least 5, transit aside.',
    'settings: The dataset file with its defaults filled in.');
