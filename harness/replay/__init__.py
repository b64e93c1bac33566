"""Plan, play and verify a replay of recorded episodes."""
