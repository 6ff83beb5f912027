-- One row for each taxon in each sample. `effort` belongs to the sample, and `amount` is in the group's own unit.
CREATE TEMP TABLE records AS
SELECT 'BIRDS' AS taxon_group, location_id, observation_datetime::DATE AS day, pointID AS sample, 1.0::DOUBLE AS effort,
  taxon_id, value AS amount
FROM raw_data_bird
UNION ALL
SELECT 'BEETLES', location_id, observation_datetime::DATE, unique_sample_id, trappingDays::DOUBLE, taxon_id,
  value * trappingDays::DOUBLE
FROM raw_data_beetle
UNION ALL
SELECT 'MOSQUITOES', location_id, observation_datetime::DATE, unique_sample_id, trapHours::DOUBLE, taxon_id,
  value * trapHours::DOUBLE
FROM raw_data_mosquito
UNION ALL
SELECT 'TICKS', location_id, observation_datetime::DATE, unique_sample_id, totalSampledArea::DOUBLE, taxon_id,
  value * totalSampledArea::DOUBLE
FROM raw_data_tick
UNION ALL
-- The origin sums up the nights of a calendar month.
SELECT 'SMALL_MAMMALS', location_id, last_day(observation_datetime::DATE), unique_sample_id,
  n_trap_nights_per_bout_per_plot::DOUBLE, taxon_id, value * n_trap_nights_per_bout_per_plot::DOUBLE / 100
FROM raw_data_small_mammal;

CREATE TABLE surveys AS
SELECT row_number() OVER (ORDER BY day, location_id, taxon_group)::INT AS survey_id, day::TIMESTAMP AS surveyed_on,
  location_id AS plot_id, lower(taxon_group) AS target, round(sum(effort), 1) AS effort
FROM (SELECT taxon_group, location_id, day, sample, max(effort) AS effort FROM records GROUP BY ALL)
GROUP BY day, location_id, taxon_group;

CREATE TEMP TABLE found AS
SELECT surveyed_on + INTERVAL 1 DAY AS recorded_on, survey_id, plot_id, target || ':' || taxon_id AS taxon,
  greatest(round(sum(amount)), 1)::INT AS individuals, target
FROM records r JOIN surveys s ON s.plot_id = r.location_id AND s.surveyed_on = r.day AND s.target = lower(r.taxon_group)
WHERE amount > 0 AND isfinite(amount) GROUP BY surveyed_on, survey_id, plot_id, target, taxon_id;

CREATE TABLE birds AS SELECT * EXCLUDE (target) FROM found WHERE target = 'birds';
CREATE TABLE beetles AS SELECT * EXCLUDE (target) FROM found WHERE target = 'beetles';
CREATE TABLE ticks AS SELECT * EXCLUDE (target) FROM found WHERE target = 'ticks';
CREATE TABLE mammals AS SELECT * EXCLUDE (target) FROM found WHERE target = 'small_mammals';

CREATE TABLE taxa AS
SELECT taxon, min(recorded_on) AS first_recorded_on, target AS taxon_group, min(taxon_name) AS name,
  split_part(min(taxon_name), ' ', 1) AS genus, arg_min(taxon_rank, taxon_name) AS rank
FROM found LEFT JOIN raw_neon_taxa ON taxon = lower(taxon_group) || ':' || taxon_id GROUP BY taxon, target;

CREATE TABLE mosquitoes AS
SELECT found.* EXCLUDE (target), genus FROM found JOIN taxa USING (taxon) WHERE target = 'mosquitoes';

CREATE TABLE plots AS
SELECT plot_id, min(surveyed_on) AS first_surveyed_on, siteID AS site, target, latitude, longitude, elevation,
  nlcdClass AS land_cover
FROM surveys JOIN raw_neon_location ON location_id = plot_id GROUP BY ALL;

CREATE TABLE sites AS
SELECT siteID AS site, "Site Name" AS name, "Domain Name" AS domain, State AS state, Latitude AS latitude,
  Longitude AS longitude
FROM raw_neon_sites WHERE siteID IN (SELECT site FROM plots);
