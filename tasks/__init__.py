"""Sites, checkers, reference solutions, suites and bundled recordings."""

from bimode.tasks.task import Check, FinalPage, Instance, Outcome, Rubric, SetupError, SuiteError, Task

__all__ = ["Check", "FinalPage", "Instance", "Outcome", "Rubric", "SetupError", "SuiteError", "Task"]
