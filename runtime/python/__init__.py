"""The Python executor: the worker process that runs an agent's code."""
