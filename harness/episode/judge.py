"""Grade a task's rubrics with a model, on evidence from which the arm has been taken out."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from bimode.modes.tools.tool import ESCAPES, NO_OUTPUT

from ..errors import BimodeError, CostCapReached, Declined, EpisodeError, OutOfBudget, require_extra
from ..experiment import Experiment
from ..providers.meter import Bill
from ..record import UNJUDGED, CheckResult, Episode
from .counting import score

if TYPE_CHECKING:
    from ..providers.connection import Connection

MAX_PART_CHARS = 80_000
TRIES = 2
_PROMPTS = re.compile(r"^(?:(?:>>>|\.\.\.)(?: |$))+")
_PLUMBING = re.compile(
    r"\[(bimode\] |exit status|still running|the (code is unfinished|command was stopped|REPL))"
    r"|Chunk ID:|Wall time|Process (running|exited)|Original token count:|Output:$|Script (completed|running)"
    r"|.*(bimode-browser|\bREPL\b|\bheredoc)"
)
_MODE_WORDS = re.compile(r"\b(?:here-?docs?|REPLs?)\b|bimode-browser(?: (?:repl|python|nodejs))*", re.I)


class Judge:
    """It needs only the stored episode, so a grading that fails is done again without a new episode."""

    def __init__(self, experiment: Experiment) -> None:
        require_extra("llm")
        from ..providers.provider import Provider

        settings = experiment.judge
        assert settings
        self._provider = Provider(settings.model, settings.base_url, settings.api_key_env, experiment, {})
        self.model, self.destination, self.try_out = (
            settings.model,
            self._provider.destination,
            self._provider.try_out,
        )

    def has_known_cost(self) -> bool:
        return self._provider.prices.known(self.model)

    def grade(self, episode: Episode, dollars_left: Callable[[float], float] | None = None) -> None:
        """One request for each ungraded rubric. The cost goes to `judge_cost_usd`, never to the agent's.

        `dollars_left` is told what this grading has spent, and gives what is left under the run's cost cap.
        """
        left = episode.ungraded
        assert left
        shown = _prompt("evidence", evidence=evidence(episode, left.task))
        bill = Bill()

        def check_cost_cap() -> None:
            if dollars_left and dollars_left(bill.cost_usd or 0) <= 0:
                raise CostCapReached

        before = episode.judge_cost_usd
        if not any(check.judged_by for check in episode.checks):
            before = before or 0.0
        with self._provider.connect(bill) as model:
            for rubric in list(left.rubrics):
                try:
                    passed, reason = self._ask(
                        model, shown, _prompt("question", rubric=rubric), check_cost_cap
                    )
                except (BimodeError, EpisodeError, OutOfBudget, Declined) as error:
                    left.reason = f"The judge gave no grade for {rubric['name']}: {error}"
                    continue
                left.rubrics.remove(rubric)
                episode.checks.append(
                    CheckResult(name=rubric["name"], passed=passed, detail=reason, judged_by=self.model)
                )
        episode.judge_cost_usd = None if before is None or bill.cost_usd is None else before + bill.cost_usd
        if not left.rubrics:
            episode.ungraded = None
            episode.flags.remove(UNJUDGED)
        score(episode)

    def _ask(
        self,
        model: "Connection",
        shown: str,
        question: str,
        check_cost_cap: Callable[[], None],
    ) -> tuple[bool, str]:
        from pydantic_ai.messages import CachePoint, ModelRequest, UserPromptPart

        for _ in range(TRIES):
            check_cost_cap()
            # The evidence comes first and is the same for every rubric, so a provider can cache it.
            reply, _ = model.ask([ModelRequest([UserPromptPart([shown, CachePoint(), question])])])
            if grade := _read_grade(said := self._provider.upstream.redact(reply.text)):
                return grade
        raise EpisodeError("judge", f"it replied {said!r:.300}")


def evidence(episode: Episode, task: str) -> str:
    """Code and output each run together, since the tools, prompts and size of the steps all show the mode."""
    code = [line for each in episode.journal for line in each.code.splitlines() if line.strip()]
    echoes = {line.strip() for line in code}
    printed = [
        line
        for call in episode.calls
        for line in _plain_lines(call.output.removeprefix(NO_OUTPUT))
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


def _prompt(part: str, **values: object) -> str:
    source = Path(__file__).with_name("judge.md").read_text(encoding="utf-8")
    template: jinja2.Template = jinja2.Template(source, trim_blocks=True)
    return "".join(template.blocks[part](template.new_context(values)))


def _read_grade(reply: str) -> tuple[bool, str] | None:
    """The last grade in the reply, which may have words or a code fence around it."""
    for brace in reversed(list(re.finditer(r'\{\s*"', reply))):
        with suppress(ValueError, RecursionError):
            grade = json.JSONDecoder().raw_decode(reply, brace.start())[0]
            if isinstance(grade.get("passed"), bool):
                return grade["passed"], str(grade.get("reason", ""))
    return None
