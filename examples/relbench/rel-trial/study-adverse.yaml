# For started studies that report in the next 365 days: the subjects with serious events or deaths.
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: studies
entity_col: nct_id
time_col: timestamp
target_col: num_of_adverse_events
task_type: regression
timedelta: 365 days
val_timestamp: '2020-01-01'
test_timestamp: '2021-01-01'
query: |
  SELECT t.timestamp, s.nct_id, sum(r.subjects_affected) AS num_of_adverse_events
  FROM timestamp_df t
  JOIN reported_event_totals r ON r.date > t.timestamp AND r.date <= t.timestamp + INTERVAL '{timedelta}'
  JOIN studies s USING (nct_id)
  WHERE s.start_date <= t.timestamp AND r.event_type IN ('serious', 'deaths') AND r.subjects_affected IS NOT NULL
  GROUP BY t.timestamp, s.nct_id
