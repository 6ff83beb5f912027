# When a trip starts in San Jose: at which station will it end?
database: db.yaml
task_type: multiclass_classification
entity_table: trips
entity_col: trip_id
time_col: started_at
target_col: destination
anchors: events
history: rolling
timedelta: 1 day
train_timestamp: '2014-05-01'
val_timestamp: '2014-10-15'
test_timestamp: '2014-11-15'
query: |
  SELECT r.started_at, r.trip_id, CASE WHEN b.city = a.city THEN b.name ELSE 'another city' END AS destination
  FROM trips r JOIN stations a ON a.station_id = r.start_station_id JOIN stations b ON b.station_id = r.end_station_id
  JOIN cities c ON c.city = a.city
  WHERE c.name = 'San Jose' AND r.started_at + to_seconds(r.seconds + 60) <= r.started_at + INTERVAL '{timedelta}'
