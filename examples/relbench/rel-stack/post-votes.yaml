# For every question with a known author: its upvotes in the next 91 days.
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: posts
entity_col: PostId
time_col: timestamp
target_col: popularity
task_type: regression
timedelta: 91 days
val_timestamp: '2020-10-01'
test_timestamp: '2021-01-01'
query: |
  WITH upvotes AS (
    SELECT t.timestamp, v.PostId, count(*) AS n
    FROM timestamp_df t
    JOIN votes v ON v.CreationDate > t.timestamp AND v.CreationDate <= t.timestamp + INTERVAL '{timedelta}'
    WHERE v.VoteTypeId = 2
    GROUP BY t.timestamp, v.PostId)
  SELECT t.timestamp, p.Id AS PostId, coalesce(u.n, 0) AS popularity
  FROM timestamp_df t
  JOIN posts p ON p.CreationDate <= t.timestamp
  LEFT JOIN upvotes u ON u.timestamp = t.timestamp AND u.PostId = p.Id
  WHERE p.PostTypeId = 1 AND p.OwnerUserId IS NOT NULL
