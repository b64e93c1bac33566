"""The tools through which an agent reaches a front end."""
