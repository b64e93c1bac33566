"""The real Codex, through its SDK. Its own tools drive bimode-browser, and its rollout is the transcript."""

import json
import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from pydantic import Field

from ..config import Experiment, Player, Settings
from ..errors import BimodeError, UsageError, require_extra
from ..exchange.log import Tail
from ..exchange.rollout import Rollout
from ..prices import Prices, split_model
from ..record import Source
from ..stage import EpisodeError, OutOfBudget, Stage
from .codex_launch import Launch
from .options import read_options

if TYPE_CHECKING:
    from openai_codex import TurnHandle
    from openai_codex.generated.v2_all import Turn, TurnError

POLL_S = 0.05
_FOR_THE_USER = re.compile(r'unauthorized|modelNotFound|usageLimitExceeded|"httpStatusCode":40[134]')


class CodexOptions(Settings):
    api_key_env: str | None = None
    config: dict[str, bool | int | float | str | list[str]] = Field(default_factory=dict)
    """Codex's own settings by dotted name, such as `model_reasoning_effort`."""


class Codex:
    name = "codex"
    source: Source = "live"

    def __init__(self, player: Player, experiment: Experiment) -> None:
        require_extra("codex", "openai_codex")
        options = read_options(CodexOptions, player)
        provider, name = split_model(player.model or "")
        if provider == "anthropic":
            raise UsageError("Codex speaks only OpenAI's Responses API. Use --agent llm for this model.")
        self.model = name or None
        self._launch = Launch(player.base_url, options.api_key_env, options.config)
        self._prices = Prices(experiment.prices, player.base_url)
        self._prices.require(self.model and f"openai:{self.model}", experiment.budget)

    def has_known_cost(self) -> bool:
        return self._prices.known(self.model and f"openai:{self.model}")

    def play(self, stage: Stage) -> str | None:
        import openai_codex as sdk

        episode, home = stage.episode, stage.folder / "codex"
        episode.brief = stage.mode.brief(stage.instance.prompt, own_tools=True)
        stage.placeholders.keys |= self._launch.keys()
        follower = None
        try:
            with ThreadPoolExecutor(1) as pool, sdk.Codex(self._launch.config(stage, home)) as codex:
                thread = codex.thread_start(
                    model=self.model,
                    cwd=str(stage.scratch),
                    sandbox=sdk.Sandbox.full_access,  # Its sandbox would block the daemon's socket.
                    approval_mode=sdk.ApprovalMode.deny_all,
                )
                stage.start_clock()
                follower = _Follower(stage, home, self._prices)
                turn = pool.submit(_ending, thread.turn(episode.brief), episode.flags)
                try:
                    while not wait([turn], POLL_S).done:
                        follower.catch_up()
                        follower.check_budget()
                finally:
                    episode.time_s = stage.elapsed_s()
                error = turn.result().error
        except (sdk.CodexError, OSError) as failure:
            if follower is None:
                raise BimodeError(stage.placeholders.hide(f"Codex did not start: {failure}")) from None
            raise EpisodeError("agent-start", f"Codex ended in the middle of its turn: {failure}") from None
        finally:
            stage.placeholders.keys |= {f"{name}-now": key for name, key in self._launch.keys().items()}
            if follower:
                follower.finish()
        if error:
            self._fail(stage, error)
        follower.check_budget(ended=True)
        return follower.rollout.log.answer

    def _fail(self, stage: Stage, error: "TurnError") -> NoReturn:
        kind = error.codex_error_info.model_dump_json(by_alias=True) if error.codex_error_info else ""
        cause = stage.placeholders.hide(error.message)
        if "contextWindowExceeded" in kind:
            raise OutOfBudget(f"the model's context window is full: {cause}")
        if _FOR_THE_USER.search(kind) or (not stage.episode.requests and "invalid_request_error" in cause):
            raise BimodeError(
                f"Codex cannot use {self.model or 'its default model'}: {cause}\n"
                f"Check the model's name, the base URL, and Codex's login or {self._launch.key_variable}."
            )
        raise EpisodeError("provider", cause)


def _ending(turn: "TurnHandle", flags: list[str]) -> "Turn":
    from openai_codex.generated.v2_all import ErrorNotification, TurnCompletedNotification

    for event in turn.stream():
        if isinstance(event.payload, TurnCompletedNotification):
            return event.payload.turn
        if (
            isinstance(event.payload, ErrorNotification)
            and event.payload.will_retry
            and "retried" not in flags
        ):
            flags.append("retried")  # Codex waits by itself, so the wait is inside `time_s`.
    raise OSError("its events ended early")


class _Follower:
    """Copies the rollout into the episode as it grows, so that budgets hold and a kill loses little."""

    def __init__(self, stage: Stage, home: Path, prices: Prices) -> None:
        self._stage, self._home, self._prices = stage, home, prices
        self._tail: Tail | None = None
        self.rollout = Rollout(stage.began)
        stage.episode.calls = self.rollout.log.calls

    def catch_up(self) -> None:
        self._tail = self._tail or next(map(Tail, self._home.glob("sessions/**/rollout-*.jsonl")), None)
        for line in self._tail.new_lines() if self._tail else ():
            with suppress(json.JSONDecodeError):
                self.rollout.feed(json.loads(line))
        log, episode = self.rollout.log, self._stage.episode
        episode.model = episode.model or log.model
        for usage in log.requests[len(episode.requests) :]:
            self._stage.count_request(self._prices.priced(usage, f"openai:{episode.model}"))

    def check_budget(self, ended: bool = False) -> None:
        stage = self._stage
        if len(stage.episode.calls) > stage.budget.tool_calls:
            raise OutOfBudget(f"tool_calls reached {stage.budget.tool_calls}")
        stage.check_budget(for_last_request=ended or not self.rollout.wants_another_request())

    def finish(self) -> None:
        self.catch_up()
        episode = self._stage.episode
        if episode.time_s is None:
            return
        busy_s = until_s = 0.0
        for call in episode.calls:  # They may overlap, and the last may have been cut off.
            start_s = call.at_s or 0
            if call.duration_s is None:
                call.duration_s = max(0.0, episode.time_s - start_s)
            end_s = start_s + call.duration_s
            busy_s, until_s = busy_s + max(0.0, end_s - max(start_s, until_s)), max(until_s, end_s)
        episode.model_s = max(0.0, episode.time_s - busy_s)
