"""Search for a home, and recalculate its monthly payment."""
