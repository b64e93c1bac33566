"""Run any command as an agent. It gets the brief, a working folder, the model proxy and the arm's tools."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bimode.base.errors import UsageError

from ...episode.active import ActiveEpisode
from ...episode.sandboxing import Needs, needed_by_command
from ...errors import Declined, require_extra, warn_once
from ...experiment import Experiment
from ...experiment.agents import Player
from ...providers.services import split_model
from ...record import OTHER_BROWSER, OWN_TOOLS, Usage
from .command_line import CommandLine
from .model_access import ModelAccess, ProgramOptions
from .program import Exit, Program, Start
from .usage import UsageFile, parse_claude_code_output, raise_logged_failure

_ANSWER_FILE, _USAGE_FILE = "answer.txt", "usage.jsonl"
_AS_VARIABLES = (
    "brief_file",
    "mcp_config",
    "answer_file",
    "usage_file",
    "scratch",
    "model",
    "tools_url",
    "base_url",
)


class CommandOptions(ProgramOptions):
    reports_usage: bool = False
    """True if the command writes the usage file, so that its cost is known even without the proxy."""
    own_tools: bool = False
    """True if the brief should speak of a shell and a tty in general, and not name bimode's tools."""


class CommandAgent(Program):
    def __init__(self, player: Player, experiment: Experiment) -> None:
        super().__init__(player, experiment)
        self._options, text = player.options_as(CommandOptions), player.command or ""
        self._line, self._base_url = CommandLine(text), player.base_url
        self._line.check_program()
        if "mcp_config" in text.lower():
            require_extra("mcp")
        self._model = player.configured_as or player.model
        if "{model}" in text and not self._model:
            raise UsageError("The command holds {model}, but no model is named. Add --model.")
        self.access = ModelAccess(player, experiment, self._options)
        if self._options.api_key_env:
            self.access.require_key()
        if self.access.route and self.access.route.problem:  # We have no key, and it may have one in a file.
            self.access.use_its_own_login(self.access.route.base_url)
        self.files, self.destination = self._line.files(), self.access.destination(self._line.program)
        files = [*needed_by_command(self._line.given, player), *self.access.passed_files()]
        self.needs = Needs(files, set(self.access.direct_hosts()))

    def has_known_cost(self) -> bool:
        """Return whether the model has a price and all of the command's requests will be counted.

        They are counted if the command reports its usage, or if it has a proxy and no key to bypass it with.
        """
        is_held_to_the_proxy = self.access.route and not self.access.has_own_key
        return bool(self._options.reports_usage or is_held_to_the_proxy) and super().has_known_cost()

    def probe(self) -> None:
        """Do nothing, because a user's command may not work without a real task."""

    @contextmanager
    def launch(self, start: Start) -> Iterator[list[str]]:
        files = {
            "answer_file": start.sandbox.temp / _ANSWER_FILE,
            "usage_file": start.sandbox.temp / _USAGE_FILE,
        }
        fields = {"base_url": self._base_url or ""} | start.fields | {"model": self._model or ""}
        fields |= {name: str(path) for name, path in files.items()}
        start.env |= {f"BIMODE_{name.upper()}": fields[name] for name in _AS_VARIABLES if fields[name]}
        yield self._line.words(start.brief, fields)

    def watch(self, episode: ActiveEpisode) -> Callable[[bool], None]:
        usage = UsageFile(episode.sandbox.temp / _USAGE_FILE, episode.sandbox.opener)
        reading = threading.Lock()

        def read_usage_file(has_ended: bool) -> None:
            """Record the new requests. They have already been made, so the budget is checked afterwards."""
            with reading:
                for request in usage.new_requests(has_ended):
                    if not _was_measured(request, episode):
                        self._report(episode, request)
                        episode.check_budget(for_last_request=True)
                        if not has_ended:
                            episode.check_cost_cap(for_last_request=True)

        return read_usage_file

    def _report(self, episode: ActiveEpisode, request: Usage) -> None:
        episode.report_request(self.access.prices.priced(request, None if request.model else self._model))

    def answer(self, episode: ActiveEpisode, ended: Exit) -> str:
        """Return the content of the command's answer file, or else what it printed.

        If it printed Claude Code's stream-json, the answer is taken from that log, and so is the usage if
        none has been recorded. Without an answer file, this raises if the last reply was refused, cut off or
        failed.
        """
        printed = ended.printed()
        log = parse_claude_code_output(printed)
        if log and not episode.requests:  # It did not use the proxy.
            for request in log.requests:
                self._report(episode, request)
            self.access.report_model(episode)
            if any(request.cost_usd is None for request in episode.requests):
                episode.report(output_tokens=log.output_tokens, cost_usd=log.cost_usd)
        self._check_enforcement(episode)
        with suppress(FileNotFoundError):
            return ended.read(episode.sandbox.temp / _ANSWER_FILE)
        outcome = ended.model_outcome()
        # A program may take its answer from a tool call, after which the model has nothing to add.
        is_empty_reply = isinstance(outcome, Declined) and outcome.flag == "empty-reply"
        if outcome and not (is_empty_reply and printed.strip()):
            raise outcome
        if log:
            raise_logged_failure(log)
            episode.check_budget(for_last_request=True)
        return (log.answer or "") if log else printed

    def flags(self, episode: ActiveEpisode) -> list[str]:
        has_used_ours = episode.clock.rounds() or any(not call.own for call in episode.calls)
        only_answered = len(episode.requests) == 1 and episode.requests[0].size_bytes and not episode.calls
        if has_used_ours or only_answered or (episode.calls and not episode.mode.has_rounds):
            return super().flags(episode)
        return [OWN_TOOLS, OTHER_BROWSER]

    def _check_enforcement(self, episode: ActiveEpisode) -> None:
        """Flag the episode and warn if it has a budget that could not be measured."""
        requests, budget = episode.requests, episode.budget
        seen = {
            "model_calls": bool(requests),
            "tokens": bool(requests) and all(each.output_tokens is not None for each in requests),
            "cost_usd": bool(requests) and all(each.cost_usd is not None for each in requests),
        }
        if unkept := [name for name, known in seen.items() if getattr(budget, name) and not known]:
            episode.report(flags=["budget-unenforced"])
            warn_once(
                f"The budget {' and '.join(unkept)} is not being kept: the agent's command must ask "
                "BIMODE_BASE_URL or write each request to BIMODE_USAGE_FILE, and its model must have a price."
            )


def _was_measured(reported: Usage, episode: ActiveEpisode) -> bool:
    """Return whether the proxy has already counted a line of the usage file.

    Once the command uses the proxy, only lines that name another model are taken to be additional requests.
    """
    measured = [request for request in episode.requests if request.size_bytes is not None]
    names = {name for request in measured for name in (request.asked_for, request.model) if name}
    name = split_model(reported.model or "")[1]
    return bool(measured) and (not name or any(name in other or other in name for other in names))
