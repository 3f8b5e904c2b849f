"""From a `Stored` to a `Network`, whatever the format was."""
