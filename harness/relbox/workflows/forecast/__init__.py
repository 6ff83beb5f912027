"""Forecasts from a user's own database, and predictors saved for newer data."""
