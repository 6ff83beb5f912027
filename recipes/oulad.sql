-- The origin counts days from a course's start. B courses are taken to start on 1 February, J courses on 1 October.
CREATE TABLE courses AS
SELECT code_module || '-' || code_presentation AS course, code_module AS module,
  make_timestamp(code_presentation[:4]::INT, CASE code_presentation[5] WHEN 'B' THEN 2 ELSE 10 END, 1, 0, 0, 0)
    AS starts_on,
  starts_on + to_days(module_presentation_length) AS ends_on
FROM raw_course;

CREATE TABLE assessments AS
SELECT id_assessment AS assessment_id, course, assessment_type AS type, weight,
  coalesce(starts_on + to_days(date::INT), ends_on) AS due_on
FROM raw_assessment JOIN courses ON course = code_module || '-' || code_presentation;

CREATE TEMP TABLE registered AS
SELECT row_number() OVER (ORDER BY starts_on + to_days(date_registration::INT), course, id_student)::INT
    AS enrolment_id,
  starts_on + to_days(date_registration::INT) AS registered_on, *
FROM raw_student JOIN raw_student_registration USING (code_module, code_presentation, id_student)
JOIN courses ON course = code_module || '-' || code_presentation
WHERE date_registration IS NOT NULL;

CREATE TABLE enrolments AS
SELECT enrolment_id, registered_on, course, id_student AS student_id, gender, region, highest_education,
  imd_band AS deprivation_band, age_band, disability, num_of_prev_attempts AS previous_attempts, studied_credits
FROM registered;

CREATE TABLE withdrawals AS
SELECT greatest(starts_on + to_days(date_unregistration::INT), registered_on) AS withdrawn_on, enrolment_id
FROM registered WHERE starts_on + to_days(date_unregistration::INT) <= ends_on;

-- The origin does not say when work was marked. Two weeks are allowed for it.
CREATE TABLE results AS
SELECT ends_on + INTERVAL 14 DAY AS published_on, enrolment_id, final_result AS result FROM registered;

-- A banked submission is carried over from an earlier course, and its date is a placeholder.
CREATE TABLE submissions AS
WITH dated AS (
  SELECT greatest(starts_on + to_days(date_submitted), registered_on) AS submitted_on, enrolment_id, assessment_id,
    date_diff('day', due_on, submitted_on)::INT AS days_late, score::INT AS score
  FROM raw_student_assessment s JOIN assessments a ON assessment_id = id_assessment
  JOIN registered r ON r.course = a.course AND r.id_student = s.id_student
  WHERE NOT is_banked AND submitted_on <= ends_on)
SELECT row_number() OVER (ORDER BY submitted_on, assessment_id, enrolment_id)::INT AS submission_id, * FROM dated;
