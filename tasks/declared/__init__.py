"""Suites that are declared in a TOML or YAML file."""

from .commands import TeardownWarning
from .task import DeclaredTask, load_file

__all__ = ["DeclaredTask", "TeardownWarning", "load_file"]
