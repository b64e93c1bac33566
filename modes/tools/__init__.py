"""This package holds the tools that an agent calls to reach a front end."""
