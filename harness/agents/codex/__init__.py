"""The real Codex, through its SDK. Its own tools drive bimode-browser, and its rollout is the transcript."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from pydantic import Field

from bimode.tasks.nesting import TOO_DEEP, is_too_deep

from ...episode.access import open_sandbox
from ...episode.running import Agent, RunningEpisode
from ...errors import BimodeError, Declined, EpisodeError, OutOfBudget, UsageError, require_extra
from ...exchange.log import Misshapen, load_json
from ...exchange.rollout import Rollout
from ...experiment import Experiment
from ...experiment.settings import Player, Settings
from ...providers.endings import raise_if_the_agents
from ...providers.prices import Prices
from ...providers.services import split_model
from ...sandbox.outside import Sandbox
from ...storage.files import Tail
from ...storage.redaction import Placeholders
from .launch import Launch, codex_home

if TYPE_CHECKING:
    from openai_codex import Thread, TurnHandle
    from openai_codex.generated.v2_all import Turn, TurnError

POLL_S = 0.05
_FOR_THE_USER = re.compile(r'unauthorized|modelNotFound|usageLimitExceeded|"httpStatusCode":40[134]')
_PASSING = re.compile(r'rateLimit|Overloaded|Unavailable|internalServerError|"httpStatusCode":(408|429|5)')
"""Any other failure means wrong settings, until the model has answered once."""


class CodexOptions(Settings):
    api_key_env: str | None = None
    config: dict[str, bool | int | float | str | list[str]] = Field(default_factory=dict)
    """Codex's own settings by dotted name, such as `model_reasoning_effort`."""


class Codex(Agent):
    def __init__(self, player: Player, experiment: Experiment) -> None:
        require_extra("codex")
        options = player.options_as(CodexOptions)
        provider, name = split_model(player.model or "")
        if provider and not provider.startswith("openai"):
            raise UsageError("Codex speaks only OpenAI's Responses API. Use --agent llm for this model.")
        self.model = name or None
        self.launch = Launch(player.base_url, options.api_key_env, options.config)
        self.destination, self._reached = self.launch.destination, False
        self.needs = self.launch.needs()
        self._open_sandbox = partial(open_sandbox, experiment, player, self.needs)
        self.prices = Prices(experiment.prices, player.base_url)
        self.prices.require(self.model and f"openai:{self.model}", experiment.budget)

    def has_known_cost(self) -> bool:
        return self.prices.known(self.model and f"openai:{self.model}")

    @contextmanager
    def _thread(self, sandbox: Sandbox, env: Mapping[str, str], tty: bool) -> Iterator["Thread"]:
        import openai_codex as sdk

        with self.launch.config(sandbox, env, tty) as config, sdk.Codex(config) as codex:
            yield codex.thread_start(
                model=self.model,
                cwd=str(sandbox.scratch),
                sandbox=sdk.Sandbox.full_access,  # It is in ours, and its own would block the daemon.
                approval_mode=sdk.ApprovalMode.deny_all,
            )

    def try_out(self) -> None:
        from openai_codex import CodexError

        with self._open_sandbox() as sandbox:
            try:
                with self._thread(sandbox, sandbox.env | sandbox.proxy_variables, tty=False) as thread:
                    if error := _ending(
                        thread.turn("Reply with the word OK. Use no tool."), lambda: None
                    ).error:
                        self._fail(error)
            except (CodexError, OSError, EpisodeError, OutOfBudget, Declined) as failure:
                raise BimodeError(self._redact(f"Codex cannot be used: {failure}")) from None

    def play(self, episode: RunningEpisode) -> str | None:
        from openai_codex import CodexError

        follower, tty = None, episode.mode.reached_by == "tty"
        episode.placeholders.add_keys(self.launch.keys().items())
        # Codex waits by itself, so the wait is inside `time_s`.
        on_retry = partial(episode.report, flags=["retried"])
        try:
            with (
                ThreadPoolExecutor(1) as pool,
                self._thread(episode.sandbox, episode.env, tty) as thread,
            ):
                with episode.clock:
                    follower = _Follower(episode, self)
                    turn = pool.submit(_ending, thread.turn(episode.brief), on_retry)
                    while not wait([turn], POLL_S).done:
                        follower.catch_up()
                        follower.check_budget()
                        episode.raise_machine_fault()
                error = turn.result().error
        except (CodexError, OSError) as failure:
            if follower is None:
                raise BimodeError(self._redact(f"Codex did not start: {failure}")) from None
            raise EpisodeError("agent-start", f"Codex ended in the middle of its turn: {failure}") from None
        finally:
            if follower:
                follower.finish()
        self._reached |= bool(episode.requests)
        if error:
            self._fail(error)
        follower.check_budget(ended=True)
        if not (answer := follower.rollout.log.answer):
            raise Declined("empty-reply", "Codex ended its turn without a final message.")
        return answer

    def _fail(self, error: "TurnError") -> NoReturn:
        kind = error.codex_error_info.model_dump_json(by_alias=True) if error.codex_error_info else ""
        cause = self._redact(f"{error.message} ({kind})" if kind else error.message)
        if "usageLimitExceeded" not in kind:
            raise_if_the_agents(cause)
        if _FOR_THE_USER.search(kind) or not (self._reached or _PASSING.search(kind)):
            raise BimodeError(
                f"Codex cannot use {self.model or 'its default model'}: {cause}\n"
                f"Check the model's name, the base URL, and Codex's login or {self.launch.key_variable}."
            )
        raise EpisodeError("provider", cause)

    def _redact(self, text: str) -> str:
        return Placeholders(keys=self.launch.keys()).redact(text)


def _ending(turn: "TurnHandle", on_retry: Callable[[], None]) -> "Turn":
    from openai_codex.generated.v2_all import ErrorNotification, TurnCompletedNotification

    for event in turn.stream():
        if isinstance(event.payload, TurnCompletedNotification):
            return event.payload.turn
        if isinstance(event.payload, ErrorNotification) and event.payload.will_retry:
            on_retry()
    raise OSError("its events ended early")


class _Follower:
    """Reports the rollout as it grows, so that budgets hold and a kill loses little."""

    def __init__(self, episode: RunningEpisode, codex: Codex) -> None:
        self._episode, self._home, self._codex = episode, codex_home(episode.sandbox), codex
        self._tail: Tail | None = None
        self._checked_requests = 0
        self.rollout = Rollout(episode.clock.began)

    def catch_up(self, ended: bool = False) -> None:
        episode, log, codex = self._episode, self.rollout.log, self._codex
        if not self._tail and (rollout := next(self._home.glob("sessions/*/*/*/rollout-*.jsonl"), None)):
            self._tail = Tail(rollout, episode.sandbox.opener)
        for line in self._tail.new_lines() if self._tail else ():
            try:
                with suppress(json.JSONDecodeError):
                    self.rollout.feed(load_json(line))
            except Misshapen as error:
                raise BimodeError(f"Codex's rollout cannot be counted. In one event, {error}") from error
        # Codex may have refreshed its login since we last looked.
        episode.placeholders.add_keys(codex.launch.keys().items())
        for usage in log.requests[len(episode.requests) :]:
            episode.report(model=codex.model or log.model)
            episode.report_request(codex.prices.priced(usage, f"openai:{codex.model or log.model}"))
        for call in log.calls[len(episode.calls) :]:
            if call.duration_s is None and not ended:
                break
            if is_too_deep(call.arguments):
                call.arguments, call.malformed = {"unparsed": f"({TOO_DEEP})"}, True
            episode.clock.confine(call)
            episode.report_call(call)

    def check_budget(self, ended: bool = False) -> None:
        episode = self._episode
        if self._checked_requests < len(episode.requests) and not ended:
            self._checked_requests = len(episode.requests)
            episode.check_cost_cap(for_last_request=self.rollout.log.answer is not None)
        if len(self.rollout.log.calls) > episode.budget.tool_calls:
            raise OutOfBudget(f"tool_calls reached {episode.budget.tool_calls}")
        episode.check_budget(for_last_request=ended or not self.rollout.wants_another_request())

    def finish(self) -> None:
        self.catch_up(ended=True)
