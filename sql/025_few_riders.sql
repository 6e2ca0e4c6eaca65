-- A scenario's totals over a few requests are those riders' own distances and hours. Only the owner sees them.
ALTER TABLE scenario_results ENABLE ROW LEVEL SECURITY;
CREATE POLICY enough_riders ON scenario_results FOR SELECT USING (requests >= 5);
