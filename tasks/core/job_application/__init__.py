"""Find one job among near-duplicates, and fill in its application without sending it."""
