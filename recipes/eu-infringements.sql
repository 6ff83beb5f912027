CREATE TABLE states AS SELECT DISTINCT member_state_code AS state, member_state AS name FROM raw_cases;

-- A case carries the department that held it last. An old case under a young department must have stayed open for
-- years, so departments that handed cases to each other are merged into one policy area.
CREATE TEMP TABLE opened AS
SELECT row_number() OVER (ORDER BY d.decision_date, c.case_id)::INT AS id, d.decision_date::TIMESTAMP AS opened_on, c.*,
  CASE
    WHEN c.department_code IN ('MARKT', 'ENTR', 'GROW', 'FISMA', 'DEFIS') THEN 'Internal market, industry and finance'
    WHEN c.department_code IN ('SANCO', 'SANTE') THEN 'Health and consumers'
    WHEN c.department_code IN ('ENV', 'CLIMA') THEN 'Environment and climate'
    WHEN c.department_code IN ('MOVE', 'ENER') THEN 'Transport and energy'
    WHEN c.department_code IN ('JUST', 'HOME') THEN 'Justice and home affairs'
    WHEN c.department_code IN ('AGRI', 'MARE') THEN 'Agriculture and fisheries'
    WHEN c.department_code = 'TAXUD' THEN 'Taxation and customs'
    WHEN c.department_code = 'EMPL' THEN 'Employment'
    WHEN c.department_code = 'CNCT' THEN 'Communications'
    WHEN c.department_code = 'COMP' THEN 'Competition'
    ELSE 'Other'
  END AS area
FROM raw_cases c JOIN (
  FROM raw_decisions QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY decision_date, decision_stage_id) = 1
) d USING (case_id)
-- The other cases began before the records do.
WHERE d.decision_stage = 'Letter of formal notice (Article 258)';

CREATE TABLE areas AS SELECT DISTINCT area, area AS name FROM opened;

CREATE TABLE cases AS
SELECT id AS case_id, opened_on, member_state_code AS state, area, celex AS directive, case_type,
  case_year::INT AS file_year, case_number::INT AS file_number
FROM opened;

CREATE TABLE decisions AS
SELECT decision_date::TIMESTAMP AS decided_on, id AS case_id, decision_stage AS stage,
  press_release = 1 AS press_release
FROM raw_decisions JOIN opened USING (case_id);
