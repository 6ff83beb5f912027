courses:
  pkey: course
  known_in_advance: [starts_on, ends_on]
assessments:
  pkey: assessment_id
  fkeys: {course: courses}
  known_in_advance: [due_on]
students: {distinct: enrolments.student_id}
enrolments:
  pkey: enrolment_id
  time_col: registered_on
  fkeys: {course: courses, student_id: students}
submissions:
  pkey: submission_id
  time_col: submitted_on
  fkeys: {enrolment_id: enrolments, assessment_id: assessments}
  known_at: {score: submitted_on + INTERVAL 14 DAY}
withdrawals:
  time_col: withdrawn_on
  fkeys: {enrolment_id: enrolments}
results:
  time_col: published_on
  fkeys: {enrolment_id: enrolments}
