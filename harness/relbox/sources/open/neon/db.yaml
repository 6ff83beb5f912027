sites: {pkey: site}
plots:
  pkey: plot_id
  time_col: first_surveyed_on
  fkeys: {site: sites}
taxa: {pkey: taxon, time_col: first_recorded_on}
surveys:
  pkey: survey_id
  time_col: surveyed_on
  fkeys: {plot_id: plots}
  # The origin lists only the traps and points that found something, so the summed effort depends on the catch.
  known_at: {effort: surveyed_on + INTERVAL 1 DAY}
birds:
  time_col: recorded_on
  fkeys: {survey_id: surveys, plot_id: plots, taxon: taxa}
beetles:
  time_col: recorded_on
  fkeys: {survey_id: surveys, plot_id: plots, taxon: taxa}
mosquitoes:
  time_col: recorded_on
  fkeys: {survey_id: surveys, plot_id: plots, taxon: taxa}
ticks:
  time_col: recorded_on
  fkeys: {survey_id: surveys, plot_id: plots, taxon: taxa}
mammals:
  time_col: recorded_on
  fkeys: {survey_id: surveys, plot_id: plots, taxon: taxa}
