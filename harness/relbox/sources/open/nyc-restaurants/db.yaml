cuisines: {pkey: cuisine_id}
codes: {pkey: code}
restaurants:
  pkey: restaurant_id
  time_col: first_inspected_on
  fkeys: {cuisine_id: cuisines}
inspections:
  pkey: inspection_id
  time_col: inspected_on
  fkeys: {restaurant_id: restaurants}
  known_at:
    score: inspected_on + INTERVAL 1 DAY
    closed: inspected_on + INTERVAL 1 DAY
violations:
  time_col: reported_on
  fkeys: {inspection_id: inspections, restaurant_id: restaurants, code: codes}
