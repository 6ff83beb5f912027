countries: {pkey: country, time_col: first_voted_on, known_in_advance: [name]}
subjects: {pkey: subject_id, time_col: first_held_on}
roll_calls:
  pkey: roll_call_id
  time_col: held_on
  fkeys: {subject_id: subjects}
issues:
  time_col: coded_on
  fkeys: {roll_call_id: roll_calls}
votes:
  pkey: vote_id
  time_col: held_on
  fkeys: {roll_call_id: roll_calls, country: countries}
  known_at: {vote: held_on + INTERVAL 1 DAY}
