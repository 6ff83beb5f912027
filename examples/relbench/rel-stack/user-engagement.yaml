# For users who have ever posted, voted or commented: do they in the next 91 days?
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: users
entity_col: OwnerUserId
time_col: timestamp
target_col: contribution
task_type: binary_classification
timedelta: 91 days
val_timestamp: '2020-10-01'
test_timestamp: '2021-01-01'
query: |
  WITH acts AS (
    SELECT OwnerUserId, CreationDate FROM posts
    UNION ALL SELECT UserId, CreationDate FROM votes
    UNION ALL SELECT UserId, CreationDate FROM comments),
  starts AS (SELECT OwnerUserId, min(CreationDate) AS since FROM acts WHERE OwnerUserId IS NOT NULL GROUP BY ALL),
  engaged AS (
    SELECT DISTINCT t.timestamp, a.OwnerUserId
    FROM timestamp_df t
    JOIN acts a ON a.CreationDate > t.timestamp AND a.CreationDate <= t.timestamp + INTERVAL '{timedelta}')
  SELECT t.timestamp, s.OwnerUserId, e.timestamp IS NOT NULL AS contribution
  FROM timestamp_df t
  JOIN starts s ON s.since <= t.timestamp
  LEFT JOIN engaged e ON e.timestamp = t.timestamp AND e.OwnerUserId = s.OwnerUserId
