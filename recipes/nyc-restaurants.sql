-- The snapshot of 2016-01-06 keeps the three years before each restaurant's last inspection. An older row would
-- therefore tell when that last inspection was.
CREATE TEMP TABLE recent AS FROM raw_Violations WHERE inspection_date >= DATE '2013-01-07';

-- Side programmes, such as the smoking ban, have a row only where they found a violation. So only a scored programme
-- makes an inspection, and it takes all violations of its day.
CREATE TABLE inspections AS
WITH visits AS (
  FROM recent WHERE regexp_matches(inspection_type, '^(Cycle|Pre-permit)') AND score::INT >= 0
  QUALIFY row_number() OVER (
    PARTITION BY camis, inspection_date
    ORDER BY inspection_type NOT LIKE '%Initial%', inspection_type, score::INT DESC, file_row
  ) = 1)
SELECT row_number() OVER (ORDER BY inspection_date, camis)::INT AS inspection_id,
  inspection_date::TIMESTAMP AS inspected_on,
  camis AS restaurant_id, split_part(inspection_type, ' / ', 1) AS programme,
  split_part(inspection_type, ' / ', 2) AS stage,
  score::INT AS score, action ILIKE '%closed by%' AS closed
FROM visits;

CREATE TABLE violations AS
SELECT DISTINCT inspected_on + INTERVAL 1 DAY AS reported_on, inspection_id, restaurant_id, violation_code AS code
FROM recent JOIN inspections ON restaurant_id = camis AND inspected_on = inspection_date
WHERE violation_code IS NOT NULL;

CREATE TABLE restaurants AS
SELECT restaurant_id, min(inspected_on) AS first_inspected_on, min(dba) AS name, min(boro) AS borough,
  min(zipcode)::VARCHAR AS zip_code, min(cuisine_code)::INT AS cuisine_id
FROM inspections JOIN recent ON restaurant_id = camis GROUP BY restaurant_id;

CREATE TABLE cuisines AS SELECT cuisine_code AS cuisine_id, cuisine_description::VARCHAR AS name FROM raw_Cuisines;

CREATE TABLE codes AS
SELECT violation_code AS code, violation_code AS name, 'group ' || violation_code[:2] AS family,
  critical_flag = 'Critical' AS critical
FROM raw_ViolationCodes WHERE violation_code IS NOT NULL;
