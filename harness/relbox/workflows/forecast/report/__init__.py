"""A forecast and its evidence as one HTML page, for a reader who does not know machine learning."""
