"""This package is the Python executor: the worker process that runs an agent's Python code."""
