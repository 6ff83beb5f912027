states: {pkey: state}
areas: {pkey: area}
directives: {distinct: cases.directive}
cases:
  pkey: case_id
  time_col: opened_on
  fkeys: {state: states, area: areas, directive: directives}
decisions:
  time_col: decided_on
  fkeys: {case_id: cases}
