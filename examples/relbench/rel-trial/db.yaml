# RelBench's rel-trial, from the Parquet files of relbench 2.1.2. See ../README.md.
studies:
  path: db/studies.parquet
  pkey: nct_id
  time_col: start_date
interventions:
  path: db/interventions.parquet
  pkey: intervention_id
conditions:
  path: db/conditions.parquet
  pkey: condition_id
facilities:
  path: db/facilities.parquet
  pkey: facility_id
sponsors:
  path: db/sponsors.parquet
  pkey: sponsor_id
outcomes:
  path: db/outcomes.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies}
outcome_analyses:
  path: db/outcome_analyses.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies, outcome_id: outcomes}
drop_withdrawals:
  path: db/drop_withdrawals.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies}
reported_event_totals:
  path: db/reported_event_totals.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies}
designs:
  path: db/designs.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies}
eligibilities:
  path: db/eligibilities.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies}
interventions_studies:
  path: db/interventions_studies.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies, intervention_id: interventions}
conditions_studies:
  path: db/conditions_studies.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies, condition_id: conditions}
facilities_studies:
  path: db/facilities_studies.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies, facility_id: facilities}
sponsors_studies:
  path: db/sponsors_studies.parquet
  pkey: id
  time_col: date
  fkeys: {nct_id: studies, sponsor_id: sponsors}
