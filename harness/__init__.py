"""Agents, and running, storing, analysing and reporting their episodes."""
