# For ads clicked in the next 4 days: their clicks for each time that they are shown.
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: AdsInfo
entity_col: AdID
time_col: timestamp
target_col: num_click
task_type: regression
timedelta: 4 days
val_timestamp: '2015-05-08'
test_timestamp: '2015-05-14'
query: |
  SELECT t.timestamp, s.AdID, sum(s.IsClick) / count(s.SearchID) AS num_click
  FROM timestamp_df t
  JOIN SearchStream s ON s.SearchDate > t.timestamp AND s.SearchDate <= t.timestamp + INTERVAL '{timedelta}'
  WHERE s.AdID IS NOT NULL
  GROUP BY t.timestamp, s.AdID
  HAVING sum(s.IsClick) > 0 AND count(s.SearchID) > 0
