"""One reader for each kind of source. Each ends in a `Stored`."""
