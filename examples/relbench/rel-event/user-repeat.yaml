# For users who attended an event lately and are listed for one in the next 7 days: do they say yes or maybe?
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
waive:
  after-window: >
    RelBench picks training rows by a user's two previous weeks with any event, however long ago, but validation and
    test rows by the last 14 days. So the rows of a training anchor differ when it is computed alone.
query: |
  WITH weeks AS (
    SELECT timestamp FROM timestamp_df
    UNION
    SELECT timestamp - back * INTERVAL '{timedelta}' FROM timestamp_df, (VALUES (1), (2)) steps(back)
    WHERE (SELECT count(*) FROM timestamp_df) = 1),
  answers AS (
    SELECT w.timestamp, a.user_id, count(*) FILTER (a.status IN ('yes', 'maybe')) > 0 AS attends
    FROM weeks w
    JOIN event_attendees a ON a.start_time > w.timestamp AND a.start_time <= w.timestamp + INTERVAL '{timedelta}'
    WHERE a.user_id IS NOT NULL
    GROUP BY w.timestamp, a.user_id),
  repeaters AS (
    FROM answers
    WINDOW history AS (PARTITION BY user_id ORDER BY timestamp)
    QUALIFY lag(attends, 1) OVER history OR lag(attends, 2) OVER history)
  SELECT timestamp, user_id AS "user", attends AS target
  FROM repeaters SEMI JOIN timestamp_df USING (timestamp)
