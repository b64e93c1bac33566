"""Decide whether a new version is worse than its base: by one rule for live runs, and exactly for replays."""
