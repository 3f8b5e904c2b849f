"""Wide networks, each trained on a few prefixes of one string: one pass and one step of Adam an epoch."""
