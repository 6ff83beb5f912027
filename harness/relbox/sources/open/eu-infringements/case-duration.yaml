# When the Commission opens a case: for how many of the next 730 days will it stay open?
database: db.yaml
task_type: regression
entity_table: cases
entity_col: case_id
time_col: opened_on
target_col: days_open
anchors: events
history: rolling
timedelta: 730 days
train_timestamp: '2005-01-01'
val_timestamp: '2013-01-01'
test_timestamp: '2016-07-01'
query: |
  SELECT c.opened_on, c.case_id,
    date_diff('day', c.opened_on, coalesce(min(d.decided_on), c.opened_on + INTERVAL '{timedelta}')) AS days_open
  FROM cases c LEFT JOIN decisions d ON d.case_id = c.case_id AND d.stage IN ('Closing', 'Withdrawal')
    AND d.decided_on > c.opened_on AND d.decided_on <= c.opened_on + INTERVAL '{timedelta}'
  GROUP BY c.opened_on, c.case_id
