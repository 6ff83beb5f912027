# When a flight is due to leave LaGuardia: will it arrive 15 minutes late or more? Cancelled and diverted flights are
# left out.
database: db.yaml
task_type: binary_classification
entity_table: flights
entity_col: flight_id
time_col: scheduled_at
target_col: late
anchors: events
history: rolling
timedelta: 1 day
train_timestamp: '2013-10-01'
val_timestamp: '2013-12-01'
test_timestamp: '2013-12-15'
query: |
  SELECT f.scheduled_at, f.flight_id, f.arr_delay >= 15 AS late
  FROM flights f JOIN airports a ON a.airport = f.origin
  WHERE a.name = 'La Guardia'
    AND f.scheduled_at + to_minutes(f.scheduled_minutes + f.arr_delay) <= f.scheduled_at + INTERVAL '{timedelta}'
