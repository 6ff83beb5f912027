# In the next six months, will an open case be closed, be taken a step further, or wait? Cases with no decision for
# three years are left out.
database: db.yaml
task_type: multiclass_classification
entity_table: cases
entity_col: case_id
time_col: timestamp
target_col: step
history: rolling
timedelta: 6 months
train_timestamp: '2011-01-01'
val_timestamp: '2018-01-01'
test_timestamp: '2019-01-01'
num_eval_timestamps: 2
query: |
  WITH pending AS (
    SELECT t.timestamp, d.case_id
    FROM timestamp_df t JOIN decisions d ON d.decided_on <= t.timestamp
    GROUP BY t.timestamp, d.case_id
    HAVING NOT bool_or(d.stage IN ('Closing', 'Withdrawal')) AND max(d.decided_on) > t.timestamp - INTERVAL 3 YEAR)
  SELECT p.timestamp, p.case_id,
    CASE WHEN bool_or(d.stage IN ('Closing', 'Withdrawal')) THEN 'closed'
         WHEN count(d.case_id) > 0 THEN 'taken further' ELSE 'waiting' END AS step
  FROM pending p LEFT JOIN decisions d ON d.case_id = p.case_id
    AND d.decided_on > p.timestamp AND d.decided_on <= p.timestamp + INTERVAL '{timedelta}'
  GROUP BY p.timestamp, p.case_id
