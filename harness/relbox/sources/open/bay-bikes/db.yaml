cities: {pkey: city}
stations:
  pkey: station_id
  time_col: installed_on
  fkeys: {city: cities}
  known_in_advance: [name, latitude, longitude]
bikes: {distinct: trips.bike_id}
trips:
  pkey: trip_id
  time_col: started_at
  fkeys: {start_station_id: stations, end_station_id: stations, bike_id: bikes}
  # A start is rounded down to the minute, so the trip may have ended up to 60 seconds later than its length says.
  known_at:
    end_station_id: started_at + to_seconds(seconds + 60)
    seconds: started_at + to_seconds(seconds + 60)
weather:
  time_col: day_ended_at
  fkeys: {city: cities}
