airlines: {pkey: carrier}
airports: {pkey: airport}
planes: {pkey: tailnum}
flights:
  pkey: flight_id
  time_col: scheduled_at
  fkeys: {carrier: airlines, tailnum: planes, origin: airports, dest: airports}
  known_in_advance: [scheduled_minutes]
  # Even an early departure counts as known only after the scheduled time. A cancelled flight has no delay.
  known_at:
    dep_delay: scheduled_at + to_minutes(CASE WHEN dep_delay < 1 THEN 1 ELSE dep_delay END)
    arr_delay: scheduled_at + to_minutes(scheduled_minutes + arr_delay)
weather:
  time_col: hour_ended_at
  fkeys: {origin: airports}
