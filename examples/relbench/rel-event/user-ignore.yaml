# For users listed for an event in the next 7 days: do they leave more than two invitations unanswered?
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: users
entity_col: user
time_col: timestamp
target_col: target
task_type: binary_classification
timedelta: 7 days
val_timestamp: '2012-11-21'
test_timestamp: '2012-11-29'
query: |
  SELECT t.timestamp, a.user_id AS "user", count(*) FILTER (a.status = 'invited') > 2 AS target
  FROM timestamp_df t
  JOIN event_attendees a ON a.start_time > t.timestamp AND a.start_time <= t.timestamp + INTERVAL '{timedelta}'
  WHERE a.user_id IS NOT NULL
  GROUP BY t.timestamp, a.user_id
