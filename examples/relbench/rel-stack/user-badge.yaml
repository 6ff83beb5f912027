# For every user: do they earn a badge in the next 91 days?
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: users
entity_col: UserId
time_col: timestamp
target_col: WillGetBadge
task_type: binary_classification
timedelta: 91 days
val_timestamp: '2020-10-01'
test_timestamp: '2021-01-01'
query: |
  WITH earned AS (
    SELECT DISTINCT t.timestamp, b.UserId
    FROM timestamp_df t
    JOIN badges b ON b.Date > t.timestamp AND b.Date <= t.timestamp + INTERVAL '{timedelta}')
  SELECT t.timestamp, u.Id AS UserId, e.UserId IS NOT NULL AS WillGetBadge
  FROM timestamp_df t
  JOIN users u ON u.CreationDate <= t.timestamp
  LEFT JOIN earned e ON e.timestamp = t.timestamp AND e.UserId = u.Id
