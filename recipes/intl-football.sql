CREATE TABLE matches AS
SELECT row_number() OVER (ORDER BY date, home_team, away_team, file_row)::INT AS match_id, date::TIMESTAMP AS played_on,
  home_team, away_team, tournament, city, country, neutral, home_score::INT AS home_score, away_score::INT AS away_score
FROM raw_results WHERE home_score IS NOT NULL;

CREATE TABLE teams AS
SELECT team, min(played_on) AS first_played_on, team AS name
FROM (SELECT unnest([home_team, away_team]) AS team, played_on FROM matches) GROUP BY team;

CREATE TABLE tournaments AS
SELECT tournament, min(played_on) AS first_played_on, tournament AS name FROM matches GROUP BY tournament;

-- What happened in a match is dated the day after it.
CREATE TEMP TABLE reports AS
SELECT strftime(played_on, '%Y-%m-%d') AS date, home_team, away_team, min(match_id) AS match_id,
  played_on + INTERVAL 1 DAY AS reported_on
FROM matches GROUP BY ALL;

CREATE TEMP TABLE scored AS FROM raw_goalscorers JOIN reports USING (date, home_team, away_team);

-- An own goal is listed under the team that gained it, so it names no player of that team.
CREATE TABLE players AS
SELECT row_number() OVER (ORDER BY min(reported_on), team, scorer)::INT AS player_id,
  min(reported_on) AS first_reported_on,
  team, scorer AS name
FROM scored WHERE scorer IS NOT NULL AND NOT own_goal GROUP BY team, scorer;

CREATE TABLE goals AS
SELECT reported_on, match_id, s.team, player_id, try_cast(minute AS INT) AS minute, own_goal, penalty
FROM scored s LEFT JOIN players p ON p.team = s.team AND p.name = s.scorer AND NOT own_goal;

CREATE TABLE shootouts AS
SELECT reported_on, match_id, winner FROM raw_shootouts JOIN reports USING (date, home_team, away_team);
