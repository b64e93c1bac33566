"""Run a named agent: a program that a table describes, in experiment/agents.toml or in an experiment file."""

import json
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bimode.base.errors import UsageError

from ...episode.sandboxing import Needs, needed_by_command
from ...experiment import Experiment
from ...experiment.agents import LaunchSettings, Player
from ...sandbox.programs import search_path
from .command_line import CommandLine, fill_placeholders
from .model_access import ModelAccess, ProgramOptions
from .program import Program, Start

_PREFIXES = {
    "chat": "openai-chat",
    "responses": "openai-responses",
    "messages": "anthropic",
    "gemini": "google",
}


class NamedOptions(ProgramOptions):
    args: str = ""
    """Extra arguments for the program's command."""


class NamedAgent(Program):
    def __init__(self, player: Player, experiment: Experiment) -> None:
        super().__init__(player, experiment)
        self._settings = settings = experiment.programs()[player.agent]
        options = player.options_as(NamedOptions)
        self._line = CommandLine(f"{settings.command} {settings.args} {options.args}")
        if not shutil.which(self._line.program, path=search_path()):
            advice = f" Install it with `{settings.install}`." if settings.install else ""
            raise UsageError(
                f"The {player.agent} agent needs {self._line.program}, which is not on PATH.{advice}"
            )
        self.access = ModelAccess(player, experiment, options, settings.provider)
        if not self.access.name:
            raise UsageError(f"The {player.agent} agent needs a model. Add --model.")
        self._for_api = self._settings_for_api(player.agent, self.access.require_key().service.api)
        self.access.prices.require(self.access.model, experiment.budget)
        self.files, self.destination = self._line.files(), self.access.destination(self._line.program)
        files = [*needed_by_command(self._line.given, player), *self.access.passed_files()]
        self.needs = Needs(files, set(self.access.direct_hosts()) if self.access.passed else ())

    def _settings_for_api(self, agent: str, api: str) -> LaunchSettings:
        spoken: dict[Any, LaunchSettings] = self._settings.apis
        if spoken and api not in spoken:
            prefixes = " or ".join(f"{_PREFIXES[name]}:NAME" for name in spoken)
            raise UsageError(
                f"The {agent} agent does not speak the API of {self.access.model}. "
                f"Write the model as {prefixes}, with --base-url for another server."
            )
        return spoken.get(api, LaunchSettings())

    @contextmanager
    def launch(self, start: Start) -> Iterator[list[str]]:
        additions = [self._for_api]
        if start.reached_by == "tools" and self._settings.mcp:
            additions.append(self._settings.mcp)
        files: dict[str, Any] = {}
        for each in (self._settings, *additions):
            start.env |= fill_placeholders(each.env, start.fields)
            files = _merged(files, each.files)
        for name, content in fill_placeholders(files, start.fields).items():
            path = start.sandbox.home / name
            if not path.resolve().is_relative_to(start.sandbox.home):
                raise UsageError(f"The agent's file {name} is not below its home.")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        more = [word for each in additions for word in shlex.split(each.args)]
        yield [*self._line.words(start.brief, start.fields), *fill_placeholders(more, start.fields)]


def _merged(table: Any, more: Any) -> Any:
    if not (isinstance(table, dict) and isinstance(more, dict)):
        return more
    return table | {key: _merged(table.get(key), value) for key, value in more.items()}
