browsers: {pkey: browser, time_col: first_released_on}
releases:
  pkey: release
  time_col: released_on
  fkeys: {browser: browsers}
families: {pkey: family, time_col: first_shipped_on}
features:
  pkey: feature_id
  time_col: first_shipped_on
  fkeys: {family: families}
support:
  time_col: changed_on
  fkeys: {feature_id: features, browser: browsers, release: releases}
