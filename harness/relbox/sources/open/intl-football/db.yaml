teams: {pkey: team, time_col: first_played_on}
tournaments: {pkey: tournament, time_col: first_played_on}
matches:
  pkey: match_id
  time_col: played_on
  fkeys: {home_team: teams, away_team: teams, tournament: tournaments}
  known_at:
    home_score: played_on + INTERVAL 1 DAY
    away_score: played_on + INTERVAL 1 DAY
players:
  pkey: player_id
  time_col: first_reported_on
  fkeys: {team: teams}
goals:
  time_col: reported_on
  fkeys: {match_id: matches, team: teams, player_id: players}
shootouts:
  time_col: reported_on
  fkeys: {match_id: matches, winner: teams}
