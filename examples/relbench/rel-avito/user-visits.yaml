# For users who visit an ad in the next 4 days: do they visit more than one?
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: UserInfo
entity_col: UserID
time_col: timestamp
target_col: num_click
task_type: binary_classification
timedelta: 4 days
val_timestamp: '2015-05-08'
test_timestamp: '2015-05-14'
query: |
  SELECT t.timestamp, v.UserID, count(DISTINCT v.AdID) > 1 AS num_click
  FROM timestamp_df t
  JOIN VisitStream v ON v.ViewDate > t.timestamp AND v.ViewDate <= t.timestamp + INTERVAL '{timedelta}'
  WHERE v.UserID IS NOT NULL
  GROUP BY t.timestamp, v.UserID
