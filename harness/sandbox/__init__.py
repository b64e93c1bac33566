"""Start and end an episode's sandbox, and decide what it can read and reach.

`inside.py` runs in the sandbox, where `bimode.tasks` is absent, so this file imports nothing.
"""
