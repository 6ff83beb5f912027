"""The tuning protocol: planning, trials, refits and scoring."""
