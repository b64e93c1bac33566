"""Suites that are declared in a TOML or YAML file."""

from bimode.tasks.declared.task import DeclaredTask, load_file
from bimode.tasks.shell import TeardownWarning

__all__ = ["DeclaredTask", "TeardownWarning", "load_file"]
