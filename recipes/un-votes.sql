-- The ending of a title says that the resolution was adopted.
CREATE TEMP TABLE titled AS
SELECT rcid AS roll_call_id, date::TIMESTAMP AS held_on, session::INT AS session,
  nullif(upper(trim(regexp_replace(short, '\s*:\s*(resolution|decision)\s*/.*', '', 'is'))), '') AS title
FROM raw_un_roll_calls WHERE date::DATE >= DATE '1992-01-01';

CREATE TABLE subjects AS
SELECT row_number() OVER (ORDER BY min(held_on), title)::INT AS subject_id, min(held_on) AS first_held_on, title
FROM titled WHERE title IS NOT NULL GROUP BY title;

CREATE TABLE roll_calls AS SELECT roll_call_id, held_on, session, subject_id
FROM titled LEFT JOIN subjects USING (title);

CREATE TABLE issues AS
SELECT held_on + INTERVAL 1 DAY AS coded_on, roll_call_id, issue::VARCHAR AS issue
FROM raw_un_roll_call_issues JOIN roll_calls ON roll_call_id = rcid;

CREATE TABLE votes AS
SELECT row_number() OVER (ORDER BY held_on, roll_call_id, country)::INT AS vote_id, held_on, roll_call_id, country,
  vote::VARCHAR AS vote
FROM raw_un_votes JOIN roll_calls ON roll_call_id = rcid;

CREATE TABLE countries AS SELECT country, min(held_on) AS first_voted_on, country AS name FROM votes GROUP BY country;
