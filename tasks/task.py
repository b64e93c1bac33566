"""What a task is: something that is set up from a seed and checks an outcome."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from bimode.base.errors import UsageError

from .deadline import deadline

if TYPE_CHECKING:
    from playwright.sync_api import BrowserContext


class SuiteError(UsageError):
    """A suite cannot be loaded. The message names the file, the place and the cause."""


class SetupError(Exception):
    """A task could not be set up. The episode is an error, not the agent's failure."""


@dataclass(frozen=True)
class Check:
    """One named thing that an episode got right or wrong."""

    name: str
    passed: bool
    detail: str = ""


@dataclass(frozen=True)
class Rubric:
    """A requirement that only a judge can grade."""

    name: str
    requirement: str
    verification: str = ""


@dataclass(frozen=True)
class FinalPage:
    """A tab as the agent left it."""

    url: str
    title: str = ""
    text: str = ""


@dataclass(frozen=True)
class Outcome:
    """What an episode left behind for the checker."""

    answer: str
    pages: Sequence[FinalPage] = ()
    """Every open tab, the current one first."""
    scratch: Path | None = None
    context: "Callable[[], AbstractContextManager[BrowserContext]] | None" = None
    """Connects to the agent's browser context, for a check that `pages` cannot serve."""


@dataclass(frozen=True)
class Instance:
    """A task that has been set up for one episode."""

    prompt: str
    start_url: str
    check: Callable[[Outcome], Sequence[Check]]
    data_hash: str = ""
    """Changes when the right answer may have. A recorded answer counts only while this is the same."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Put into the scratch directory, by name."""
    rubrics: Sequence[Rubric] = ()
    solutions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Scripted solutions by kind (`python`, `javascript`, `commands`, a product's name), as the source text
    of each step. No step needs another's variables, and the last line that the last one prints is the answer.
    """
    origin: str | None = None
    """The one origin that the browser may reach, such as `http://127.0.0.1:8000`. None allows all."""
    storage_state: Path | None = None
    """A saved login, in Playwright's format."""
    browser_options: Mapping[str, object] = field(default_factory=dict)
    """More arguments to Playwright's `new_context`: `ignore_https_errors` and `http_credentials`."""
    element_timeout: float | None = None
    """Seconds that a locator waits for its element, if the application needs more than the default."""
    secrets: Mapping[str, str] = field(default_factory=dict)
    """Environment variables for the agent's code. Their values are kept out of the record."""
    wait_idle: Callable[[], None] = lambda: None
    """Returns once the site has stopped loading, so that a replay meets the pages that a recording did."""
    bypassed_browser: Callable[[], bool] = lambda: False
    """Whether anything but a browser has reached the site."""
    check_timeout: float = 300
    """Seconds after which `check` is stopped, and the episode is an error."""
    login_code: str | None = None
    """Browser code in Python that logs in, from the start page. What it leaves is the saved login."""
    state_pattern: str | None = None
    """A regular expression for code that goes round the pages to the application's state."""

    def run_checks(self, outcome: Outcome) -> list[Check]:
        """Call `check`. Raises SetupError if it takes longer than `check_timeout`."""
        message = f"The task's checks ran for over {self.check_timeout:g} s."
        with deadline(self.check_timeout, SetupError(message)):
            return list(self.check(outcome))


class Task(Protocol):
    """A family of task instances, one a seed."""

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def seeded(self) -> bool:
        """Whether another seed gives another instance."""

    @property
    def exclusive(self) -> bool:
        """Whether its episodes must not run beside any other."""

    @property
    def needs_network(self) -> bool: ...

    def fingerprint(self) -> str:
        """A hash of what is asked and how it is checked. Runs are comparable only while it is the same."""

    def setup(self, seed: int | None) -> AbstractContextManager[Instance]:
        """Start whatever the task needs, and end it on leaving. `seed` is None if the task has no seeds."""
