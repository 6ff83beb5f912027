# When a tutor-marked assignment is handed in: what score will it get?
database: db.yaml
task_type: regression
entity_table: submissions
entity_col: submission_id
time_col: submitted_on
target_col: mark
anchors: events
history: rolling
timedelta: 14 days
train_timestamp: '2014-11-01'
val_timestamp: '2015-03-15'
test_timestamp: '2015-04-25'
query: |
  SELECT s.submitted_on, s.submission_id, s.score AS mark
  FROM submissions s JOIN assessments a USING (assessment_id)
  WHERE a.type = 'TMA' AND s.score IS NOT NULL
