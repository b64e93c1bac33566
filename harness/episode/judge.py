"""Grade a task's rubrics with a model, on evidence from which the arm has been taken out."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import jinja2

from bimode.modes.tools.tool import ESCAPES
from bimode.tasks import Rubric

from ..errors import EpisodeError, OutOfBudget, require_extra, warn_once
from ..experiment import Experiment
from ..record import UNJUDGED, CheckResult, Episode
from .running import RunningEpisode

MAX_PART_CHARS = 80_000
TRIES = 2
_PROMPTS = re.compile(r"^(?:(?:>>>|\.\.\.)(?: |$))+")
_PLUMBING = re.compile(
    r"\[(exit status|still running|the (code is unfinished|command was stopped|REPL))"
    r"|Chunk ID:|Wall time|Process (running|exited)|Original token count:|Output:$|Script (completed|running)"
    r"|.*(bimode-browser|\bREPL\b|\bheredoc)"
)
_MODE_WORDS = re.compile(r"\b(?:here-?docs?|REPLs?)\b|bimode-browser(?: (?:repl|python|nodejs))*", re.I)


class Judge:
    """Made before the episode is played, so that wrong settings cost nothing."""

    def __init__(self, experiment: Experiment) -> None:
        self._provider = None
        if experiment.judge is None:
            warn_once(
                "Some tasks have rubrics and the config names no judge, so their episodes are unscored."
            )
            return
        require_extra("llm")
        from ..models.provider import Provider

        self._provider = Provider(experiment.judge.model, experiment.judge.base_url, experiment.prices)

    def grade(self, episode: RunningEpisode, record: Episode) -> None:
        """One request a rubric. Its cost goes to `judge_cost_usd`, never to the agent's."""
        provider = self._provider
        if provider is None:
            episode.report(flags=[UNJUDGED])
            return
        from pydantic_ai.messages import ModelRequest, UserPromptPart

        shown = evidence(record, episode.placeholders.hide(episode.instance.prompt))
        spent: float | None = 0.0
        with provider.connect() as model:
            for rubric in episode.instance.rubrics:
                question = [ModelRequest([UserPromptPart(_prompt(shown, rubric))])]
                for _ in range(TRIES):
                    try:
                        response = model.ask(question)
                    except (EpisodeError, OutOfBudget) as error:
                        raise EpisodeError("judge", f"The judge failed: {error}") from error
                    usage = provider.usage(response)
                    cost = usage.cost_usd if usage else None
                    spent = None if cost is None or spent is None else spent + cost
                    episode.report(judge_cost_usd=spent)
                    if grade := _read_grade(response.text or ""):
                        break
                else:
                    raise EpisodeError(
                        "judge", f"The judge gave no grade for {rubric.name}: {response.text!r:.300}"
                    )
                passed, reason = grade
                check = CheckResult(name=rubric.name, passed=passed, detail=reason, judged_by=provider.model)
                episode.report(checks=[check])


def evidence(episode: Episode, task: str) -> str:
    """Code and output each run together, since the tools, prompts and size of the steps all show the mode."""
    code = [line for each in episode.journal for line in each.code.splitlines() if line.strip()]
    echoes = {line.strip() for line in code}
    printed = [
        line
        for call in episode.calls
        for line in _plain_lines(call.output)
        if line.strip() and line.strip() not in echoes and not _PLUMBING.match(line) and not call.malformed
    ]
    answer = episode.answer or ""
    share = MAX_PART_CHARS // max(1, len(episode.pages))
    parts = {
        "task": task,
        "code": _clip(code, MAX_PART_CHARS),
        "output": _clip(printed, MAX_PART_CHARS),
        "final_pages": [page.model_dump() | {"text": _clip([page.text], share)} for page in episode.pages],
        "answer": _clip(
            [answer if _MODE_WORDS.search(task) else _MODE_WORDS.sub("tool", answer)], MAX_PART_CHARS
        ),
    }
    return json.dumps(parts, indent=1, ensure_ascii=False)


def _plain_lines(output: str) -> list[str]:
    lines = []
    for line in output.split("\n"):
        if line.startswith('{"chunk_id"'):  # Codex's JavaScript tool wraps what a terminal printed.
            with suppress(ValueError, KeyError):
                line = json.loads(line)["output"]
        lines += [_PROMPTS.sub("", part) for part in ESCAPES.sub("", line).splitlines()]
    return lines


def _clip(lines: Sequence[str], limit: int) -> str:
    text, half = "\n".join(lines), limit // 2
    return (
        text
        if len(text) <= limit
        else f"{text[:half]}\n[{len(text) - limit} characters left out]\n{text[-half:]}"
    )


def _prompt(shown: str, rubric: Rubric) -> str:
    source = Path(__file__).with_name("judge.md").read_text(encoding="utf-8")
    template: jinja2.Template = jinja2.Template(source, trim_blocks=True)
    return template.render(evidence=shown, rubric=rubric)


def _read_grade(reply: str) -> tuple[bool, str] | None:
    """The last grade in the reply, which may have words or a code fence around it."""
    for brace in reversed(list(re.finditer(r'\{\s*"', reply))):
        with suppress(ValueError, RecursionError):
            grade = json.JSONDecoder().raw_decode(reply, brace.start())[0]
            if isinstance(grade.get("passed"), bool):
                return grade["passed"], str(grade.get("reason", ""))
    return None
