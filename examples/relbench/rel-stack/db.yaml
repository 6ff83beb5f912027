# RelBench's rel-stack, from the Parquet files of relbench 2.1.2. See ../README.md.
users:
  path: db/users.parquet
  pkey: Id
  time_col: CreationDate
posts:
  path: db/posts.parquet
  pkey: Id
  time_col: CreationDate
  fkeys: {OwnerUserId: users, ParentId: posts}
comments:
  path: db/comments.parquet
  pkey: Id
  time_col: CreationDate
  fkeys: {UserId: users, PostId: posts}
votes:
  path: db/votes.parquet
  pkey: Id
  time_col: CreationDate
  fkeys: {PostId: posts, UserId: users}
badges:
  path: db/badges.parquet
  pkey: Id
  time_col: Date
  fkeys: {UserId: users}
postLinks:
  path: db/postLinks.parquet
  pkey: Id
  time_col: CreationDate
  fkeys: {PostId: posts, RelatedPostId: posts}
postHistory:
  path: db/postHistory.parquet
  pkey: Id
  time_col: CreationDate
  fkeys: {PostId: posts, UserId: users}
