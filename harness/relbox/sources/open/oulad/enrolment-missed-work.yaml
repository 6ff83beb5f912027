# Will a student fail to hand in a tutor-marked assignment that is due next month, by the end of that month?
database: db.yaml
task_type: binary_classification
entity_table: enrolments
entity_col: enrolment_id
time_col: timestamp
target_col: misses
history: rolling
timedelta: 1 month
train_timestamp: '2014-06-01'
val_timestamp: '2014-12-01'
test_timestamp: '2015-01-01'
query: |
  WITH studying AS (
    SELECT t.timestamp, e.enrolment_id, e.course
    FROM timestamp_df t JOIN courses c ON c.starts_on <= t.timestamp AND c.ends_on > t.timestamp
    JOIN enrolments e ON e.course = c.course AND e.registered_on <= t.timestamp
    ANTI JOIN withdrawals w ON w.enrolment_id = e.enrolment_id AND w.withdrawn_on <= t.timestamp)
  SELECT s.timestamp, s.enrolment_id, bool_or(w.submission_id IS NULL) AS misses
  FROM studying s JOIN assessments a ON a.course = s.course AND a.type = 'TMA'
    AND a.due_on > s.timestamp AND a.due_on <= s.timestamp + INTERVAL '{timedelta}'
  LEFT JOIN submissions w ON w.enrolment_id = s.enrolment_id AND w.assessment_id = a.assessment_id
    AND w.submitted_on <= s.timestamp + INTERVAL '{timedelta}'
  GROUP BY s.timestamp, s.enrolment_id
  -- A student who has handed in all of that work already is left out.
  HAVING bool_or(w.submitted_on IS NULL OR w.submitted_on > s.timestamp)
