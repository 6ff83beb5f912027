"""Tasks and their data: sources, censoring and fingerprints."""
