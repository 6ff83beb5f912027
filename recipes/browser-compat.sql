CREATE TABLE releases AS
SELECT browser || ' ' || version AS release, release_date::TIMESTAMP AS released_on, browser, version, engine
FROM raw_releases WHERE release_date::DATE <= DATE '2026-08-07';

CREATE TABLE browsers AS
SELECT browser, min(release_date::TIMESTAMP) AS first_released_on, name, type FROM raw_releases GROUP BY ALL;

-- The origin deletes a statement about a flag once the feature ships, so those that remain tell the future.
CREATE TEMP TABLE changes AS
WITH statements AS (FROM raw_statements WHERE NOT behind_flag),
events AS (
  SELECT *, 'added' AS change, added AS version FROM statements
  UNION ALL
  SELECT s.*, 'removed', removed FROM statements s
  SEMI JOIN releases r ON r.browser = s.browser AND r.version = ltrim(s.added, '≤'))
SELECT DISTINCT released_on AS changed_on, feature, e.browser, release, change,
  CASE WHEN renamed THEN 'renamed' WHEN incomplete THEN 'partial' ELSE 'full' END AS level,
  starts_with(e.version, '≤') AS upper_bound
FROM events e JOIN releases r ON r.browser = e.browser AND r.version = ltrim(e.version, '≤');

CREATE TEMP TABLE named AS
SELECT row_number() OVER (ORDER BY min(changed_on), feature)::INT AS feature_id, min(changed_on) AS first_shipped_on,
  feature, string_split(feature, '.') AS parts,
  array_to_string(parts[:CASE WHEN parts[1] IN ('api', 'webassembly') THEN 2 ELSE 3 END], '.') AS family
FROM changes GROUP BY feature;

CREATE TABLE families AS
SELECT family, min(first_shipped_on) AS first_shipped_on, parts[1] AS area FROM named GROUP BY ALL;

CREATE TABLE features AS
SELECT feature_id, first_shipped_on, family, feature AS name, len(parts)::INT AS depth FROM named;

CREATE TABLE support AS
SELECT changed_on, feature_id, browser, release, change, level, upper_bound FROM changes JOIN named USING (feature);
