"""Start and end an episode's sandbox, and decide what it can read and reach.

This file imports nothing, because `inside.py` runs in the sandbox, where `bimode.tasks` does not exist.
"""
