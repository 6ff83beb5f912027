CREATE TABLE airlines AS SELECT carrier, name FROM raw_airlines;

CREATE TABLE airports AS
SELECT faa AS airport, name, lat AS latitude, lon AS longitude, alt::INT AS altitude_ft, tzone AS time_zone
FROM raw_airports;

CREATE TABLE planes AS
SELECT tailnum, year::INT AS built, type, manufacturer, model, engines::INT AS engines, seats::INT AS seats, engine
FROM raw_planes;

CREATE TEMP MACRO utc(text) AS replace(text, 'Z', '')::TIMESTAMP;
CREATE TEMP MACRO local_time(zone, at_utc) AS timezone(zone, timezone('UTC', at_utc));
CREATE TEMP MACRO clock_minutes(hhmm) AS hhmm // 100 * 60 + hhmm % 100;

-- The four destinations that `airports` lacks are in Puerto Rico's time zone.
CREATE TABLE flights AS
WITH timed AS (
  SELECT f.*, utc(time_hour) + to_minutes(minute) AS scheduled_at,
    date_diff('minute', local_time('America/New_York', scheduled_at),
              local_time(coalesce(time_zone, 'America/Puerto_Rico'), scheduled_at)) AS zone_minutes
  FROM raw_flights f LEFT JOIN airports ON airport = dest)
SELECT row_number() OVER (ORDER BY scheduled_at, origin, carrier, flight, file_row)::INT AS flight_id, scheduled_at,
  carrier, flight::INT AS flight_number, tailnum, origin, dest, hour::INT AS local_hour, distance::INT AS miles,
  ((clock_minutes(sched_arr_time) - clock_minutes(sched_dep_time) - zone_minutes + 1440) % 1440)::INT
    AS scheduled_minutes,
  dep_delay::INT AS dep_delay, arr_delay::INT AS arr_delay
FROM timed;

CREATE TABLE weather AS
SELECT utc(time_hour) + INTERVAL 1 HOUR AS hour_ended_at, origin, temp AS temp_f, dewp AS dew_point_f,
  humid AS humidity,
  wind_dir::INT AS wind_direction, round(wind_speed, 1) AS wind_mph, round(wind_gust, 1) AS gust_mph,
  precip AS precipitation_in, pressure AS pressure_mb, visib AS visibility_miles
FROM raw_weather;
