CREATE TEMP TABLE weather_zips AS
FROM (VALUES ('94107', 'San Francisco'), ('94063', 'Redwood City'), ('94301', 'Palo Alto'),
             ('94041', 'Mountain View'), ('95113', 'San Jose')) AS t(zip_code, city);

CREATE TABLE cities AS SELECT city, city AS name FROM weather_zips;

-- A station that moved or was renamed has a second row.
CREATE TABLE stations AS
SELECT station_id, install_date::TIMESTAMP AS installed_on, landmark AS city, name, lat AS latitude, long AS longitude,
  dock_count AS docks
FROM raw_bastations QUALIFY row_number() OVER (PARTITION BY station_id ORDER BY file_row) = 1;

-- Times become local, like the weather's days. A trip that is still under way when 2014 ends has no end.
CREATE TABLE trips AS
WITH local AS (
  SELECT *, timezone('America/Los_Angeles', timezone('UTC', start_date::TIMESTAMP)) AS started_at,
    started_at + to_seconds(duration + 60) <= TIMESTAMP '2015-01-01' AS ended
  FROM raw_batrips)
SELECT row_number() OVER (ORDER BY started_at, start_terminal, bike_id, trip_id)::INT AS trip_id, started_at,
  start_terminal AS start_station_id, bike_id, subscription_type AS rider_type,
  CASE WHEN regexp_full_match(zip_code, '\d{5}') THEN zip_code END AS rider_zip,
  CASE WHEN ended THEN end_terminal END AS end_station_id, CASE WHEN ended THEN duration END AS seconds
FROM local;

CREATE TABLE weather AS
SELECT date::TIMESTAMP + INTERVAL 1 DAY AS day_ended_at, city, max_temp_f, mean_temp_f, min_temp_f,
  mean_humidity::INT AS mean_humidity, mean_sea_level_pressure_in AS mean_pressure_in,
  mean_visibility_miles::INT AS mean_visibility_miles, mean_wind_speed_mph, max_wind_speed_mph,
  replace(precipitation_in, 'T', '0.005')::DOUBLE AS precipitation_in, cloud_cover, nullif(events, '') AS events
FROM raw_baweather JOIN weather_zips USING (zip_code);
