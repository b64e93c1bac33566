"""Sites, checkers, reference solutions, suites and bundled recordings."""

import os

from .task import Check, FinalPage, Instance, Outcome, Rubric, SetupError, SuiteError, Task

__all__ = ["Check", "FinalPage", "Instance", "Outcome", "Rubric", "SetupError", "SuiteError", "Task"]

if os.environ.get("BIMODE_IN_EPISODE"):
    raise ImportError("bimode.tasks holds the answers, so an agent cannot import it. Use the browser.")
