# RelBench's rel-f1, from the Parquet files of relbench 2.1.2. See ../README.md.
circuits:
  path: db/circuits.parquet
  pkey: circuitId
constructors:
  path: db/constructors.parquet
  pkey: constructorId
drivers:
  path: db/drivers.parquet
  pkey: driverId
races:
  path: db/races.parquet
  pkey: raceId
  time_col: date
  fkeys: {circuitId: circuits}
results:
  path: db/results.parquet
  pkey: resultId
  time_col: date
  fkeys: {raceId: races, driverId: drivers, constructorId: constructors}
qualifying:
  path: db/qualifying.parquet
  pkey: qualifyId
  time_col: date
  fkeys: {raceId: races, driverId: drivers, constructorId: constructors}
standings:
  path: db/standings.parquet
  pkey: driverStandingsId
  time_col: date
  fkeys: {raceId: races, driverId: drivers}
constructor_results:
  path: db/constructor_results.parquet
  pkey: constructorResultsId
  time_col: date
  fkeys: {raceId: races, constructorId: constructors}
constructor_standings:
  path: db/constructor_standings.parquet
  pkey: constructorStandingsId
  time_col: date
  fkeys: {raceId: races, constructorId: constructors}
