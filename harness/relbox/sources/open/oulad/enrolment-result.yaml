# Part-way through a course: will a student earn a distinction, pass, fail or withdraw?
database: db.yaml
task_type: multiclass_classification
entity_table: enrolments
entity_col: enrolment_id
time_col: timestamp
target_col: result
history: rolling
timedelta: 6 months
train_timestamp: '2013-01-11'
val_timestamp: '2014-07-11'
test_timestamp: '2015-01-11'
query: |
  WITH studying AS (
    SELECT t.timestamp, e.enrolment_id, e.course
    FROM timestamp_df t JOIN courses c ON c.starts_on <= t.timestamp AND c.ends_on > t.timestamp
    JOIN enrolments e ON e.course = c.course AND e.registered_on <= t.timestamp
    ANTI JOIN withdrawals w ON w.enrolment_id = e.enrolment_id AND w.withdrawn_on <= t.timestamp)
  SELECT s.timestamp, s.enrolment_id, r.result
  FROM studying s JOIN results r ON r.enrolment_id = s.enrolment_id
    AND r.published_on > s.timestamp AND r.published_on <= s.timestamp + INTERVAL '{timedelta}'
