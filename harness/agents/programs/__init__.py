"""Agents that are programs. Each runs in the sandbox, and reaches its model through the model proxy."""
