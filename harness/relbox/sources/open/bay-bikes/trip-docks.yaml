# When a rider without a subscription sets off in San Francisco: at which three stations should an app suggest a dock?
database: db.yaml
task_type: recommendation
entity_table: trips
entity_col: trip_id
time_col: started_at
target_col: end_station_id
item_table: stations
k: 3
anchors: events
history: rolling
timedelta: 1 day
train_timestamp: '2014-08-01'
val_timestamp: '2014-11-10'
test_timestamp: '2014-12-01'
query: |
  SELECT r.started_at, r.trip_id, r.end_station_id
  FROM trips r JOIN stations s ON s.station_id = r.start_station_id JOIN cities c USING (city)
  WHERE c.name = 'San Francisco' AND r.rider_type = 'Customer'
    AND r.started_at + to_seconds(r.seconds + 60) <= r.started_at + INTERVAL '{timedelta}'
