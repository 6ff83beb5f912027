# RelBench's rel-event, from the Parquet files of relbench 2.1.2. See ../README.md.
users:
  path: db/users.parquet
  pkey: user_id
  time_col: joinedAt
events:
  path: db/events.parquet
  pkey: event_id
  time_col: start_time
  fkeys: {user_id: users}
event_attendees:
  path: db/event_attendees.parquet
  time_col: start_time
  fkeys: {event: events, user_id: users}
event_interest:
  path: db/event_interest.parquet
  time_col: timestamp
  fkeys: {event: events, user: users}
user_friends:
  path: db/user_friends.parquet
  time_col: none  # RelBench shows every friendship at all times.
  fkeys: {user: users, friend: users}
