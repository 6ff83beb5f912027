# For started studies that report a primary outcome in the next 365 days: is any p-value at most 0.05?
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: studies
entity_col: nct_id
time_col: timestamp
target_col: outcome
task_type: binary_classification
timedelta: 365 days
val_timestamp: '2020-01-01'
test_timestamp: '2021-01-01'
query: |
  SELECT t.timestamp, a.nct_id, min(a.p_value) <= 0.05 AS outcome
  FROM timestamp_df t
  JOIN outcome_analyses a ON a.date > t.timestamp AND a.date <= t.timestamp + INTERVAL '{timedelta}'
  JOIN outcomes o ON o.id = a.outcome_id
  JOIN studies s ON s.nct_id = o.nct_id
  WHERE o.outcome_type = 'Primary' AND s.start_date <= t.timestamp AND a.nct_id IS NOT NULL
    AND a.p_value BETWEEN 0 AND 1 AND a.p_value_modifier IS DISTINCT FROM '>'
  GROUP BY t.timestamp, a.nct_id
