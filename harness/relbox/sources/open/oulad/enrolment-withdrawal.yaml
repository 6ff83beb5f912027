# Will a student on a running course withdraw from it in the next three months?
database: db.yaml
task_type: binary_classification
entity_table: enrolments
entity_col: enrolment_id
time_col: timestamp
target_col: withdraws
history: rolling
timedelta: 3 months
train_timestamp: '2013-08-01'
val_timestamp: '2014-11-01'
test_timestamp: '2015-02-01'
query: |
  WITH studying AS (
    SELECT t.timestamp, e.enrolment_id, e.course
    FROM timestamp_df t JOIN courses c ON c.starts_on <= t.timestamp AND c.ends_on > t.timestamp
    JOIN enrolments e ON e.course = c.course AND e.registered_on <= t.timestamp
    ANTI JOIN withdrawals w ON w.enrolment_id = e.enrolment_id AND w.withdrawn_on <= t.timestamp)
  SELECT s.timestamp, s.enrolment_id, count(w.enrolment_id) > 0 AS withdraws
  FROM studying s LEFT JOIN withdrawals w ON w.enrolment_id = s.enrolment_id
    AND w.withdrawn_on > s.timestamp AND w.withdrawn_on <= s.timestamp + INTERVAL '{timedelta}'
  GROUP BY s.timestamp, s.enrolment_id
