"""Decide whether a new version is worse than its base: by a test for live runs, and exactly for replays."""
