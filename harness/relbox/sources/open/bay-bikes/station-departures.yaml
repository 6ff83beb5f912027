# How many trips will start at a station tomorrow?
database: db.yaml
task_type: regression
entity_table: stations
entity_col: station_id
time_col: timestamp
target_col: departures
history: rolling
timedelta: 1 day
train_timestamp: '2014-07-15'
val_timestamp: '2014-10-15'
test_timestamp: '2014-10-30'
num_eval_timestamps: 15
query: |
  SELECT t.timestamp, s.station_id, count(r.trip_id) AS departures
  FROM timestamp_df t JOIN stations s ON s.installed_on <= t.timestamp
  LEFT JOIN trips r ON r.start_station_id = s.station_id
    AND r.started_at > t.timestamp AND r.started_at <= t.timestamp + INTERVAL '{timedelta}'
  GROUP BY t.timestamp, s.station_id
