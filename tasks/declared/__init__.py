"""Suites that are declared in a TOML or YAML file."""

from ..shell import TeardownWarning
from .task import DeclaredTask, load_file

__all__ = ["DeclaredTask", "TeardownWarning", "load_file"]
