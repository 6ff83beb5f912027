# RelBench's rel-avito, from the Parquet files of relbench 2.1.2. See ../README.md.
Category:
  path: db/Category.parquet
  pkey: CategoryID
Location:
  path: db/Location.parquet
  pkey: LocationID
UserInfo:
  path: db/UserInfo.parquet
  pkey: UserID
AdsInfo:
  path: db/AdsInfo.parquet
  pkey: AdID
  fkeys: {LocationID: Location, CategoryID: Category}
SearchInfo:
  path: db/SearchInfo.parquet
  pkey: SearchID
  time_col: SearchDate
  fkeys: {UserID: UserInfo, LocationID: Location, CategoryID: Category}
SearchStream:
  path: db/SearchStream.parquet
  time_col: SearchDate
  fkeys: {SearchID: SearchInfo, AdID: AdsInfo}
VisitStream:
  path: db/VisitStream.parquet
  time_col: ViewDate
  fkeys: {UserID: UserInfo, AdID: AdsInfo}
PhoneRequestsStream:
  path: db/PhoneRequestsStream.parquet
  time_col: PhoneRequestDate
  fkeys: {UserID: UserInfo, AdID: AdsInfo}
