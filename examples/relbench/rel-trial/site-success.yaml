# For sites whose studies report in the next 365 days: the share of reports with every primary p-value under 0.05.
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: facilities
entity_col: facility_id
time_col: timestamp
target_col: success_rate
task_type: regression
timedelta: 365 days
val_timestamp: '2020-01-01'
test_timestamp: '2021-01-01'
query: |
  WITH reports AS (
    SELECT a.nct_id, a.date, max(a.p_value) < 0.05 AS success
    FROM outcome_analyses a JOIN outcomes o ON o.id = a.outcome_id
    WHERE o.outcome_type = 'Primary' AND a.p_value BETWEEN 0 AND 1 AND a.p_value_modifier IS DISTINCT FROM '>'
    GROUP BY a.nct_id, a.date)
  SELECT t.timestamp, f.facility_id, avg(r.success::INTEGER) AS success_rate
  FROM timestamp_df t
  JOIN reports r ON r.date > t.timestamp AND r.date <= t.timestamp + INTERVAL '{timedelta}'
  JOIN facilities_studies f USING (nct_id)
  WHERE f.facility_id IS NOT NULL
  GROUP BY t.timestamp, f.facility_id
