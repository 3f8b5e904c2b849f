"""`sinc train`: from its settings to the files that it writes."""
