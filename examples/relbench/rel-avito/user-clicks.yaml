# For users who search in the next 4 days: do they click more than one result of those searches?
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
  SELECT t.timestamp, i.UserID, count(s.AdID) > 1 AS num_click
  FROM timestamp_df t
  JOIN SearchInfo i ON i.SearchDate > t.timestamp AND i.SearchDate <= t.timestamp + INTERVAL '{timedelta}'
  LEFT JOIN (FROM SearchStream WHERE IsClick = 1) s USING (SearchID)
  WHERE i.UserID IS NOT NULL
  GROUP BY t.timestamp, i.UserID
