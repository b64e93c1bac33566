"""Grade a task's rubrics with a model. The evidence is stripped of anything that reveals the arm."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from bimode.base.errors import BimodeError
from bimode.base.json_in_text import objects_in
from bimode.modes.tools.tool import ESCAPES, NO_OUTPUT

from ..errors import CostCapReached, Declined, EpisodeError, OutOfBudget, require_extra
from ..experiment import Experiment
from ..providers.account import Bill
from ..record import UNJUDGED, CheckResult, Episode
from .counting import score

if TYPE_CHECKING:
    from ..providers.client import ModelClient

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
    """The grader of rubrics.

    It needs only the stored episode, so a failed grading is retried without playing again.
    """

    def __init__(self, experiment: Experiment) -> None:
        require_extra("llm")
        from ..providers.provider import Provider

        settings = experiment.judge
        assert settings
        self._provider = Provider(settings.model, settings.base_url, settings.api_key_env, experiment, {})
        self.model = settings.model
        self.destination = self._provider.destination
        self.probe = self._provider.probe

    def has_known_cost(self) -> bool:
        return self._provider.prices.known(self.model)

    def grade(self, episode: Episode, dollars_left: Callable[[float], float] | None = None) -> None:
        """Grade each remaining rubric with one request. The cost goes to `judge_cost_usd`, not to the agent.

        `dollars_left` is given what this grading has spent so far, and returns what the run may still spend.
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
        model: "ModelClient",
        shown: str,
        question: str,
        check_cost_cap: Callable[[], None],
    ) -> tuple[bool, str]:
        from pydantic_ai.messages import CachePoint, ModelRequest, UserPromptPart

        for _ in range(TRIES):
            check_cost_cap()
            # The evidence comes first and is the same for every rubric, so a provider can cache it.
            reply, _ = model.ask([ModelRequest([UserPromptPart([shown, CachePoint(), question])])])
            said = self._provider.upstream.redact(reply.text)
            if grade := _read_grade(said):
                return grade
        raise EpisodeError("judge", f"it replied {said!r:.300}")


def evidence(episode: Episode, task: str) -> str:
    """Return what the judge is shown, as JSON.

    All code is joined into one text, and all output into another, because the size of the steps would reveal
    the mode. Prompts and the tools' own messages are removed for the same reason.
    """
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
    """Join the lines, and cut out the middle if they are longer than `limit`."""
    text = "\n".join(lines)
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - limit} characters left out]\n{text[-half:]}"


def _prompt(part: str, **values: object) -> str:
    source = Path(__file__).with_name("judge.md").read_text(encoding="utf-8")
    template: jinja2.Template = jinja2.Template(source, trim_blocks=True)
    return "".join(template.blocks[part](template.new_context(values)))


def _read_grade(reply: str) -> tuple[bool, str] | None:
    """Return the last grade in the reply, with its reason."""
    for grade, _, _ in reversed(list(objects_in(reply, nested=True))):
        if isinstance(grade, dict) and isinstance(grade.get("passed"), bool):
            return grade["passed"], str(grade.get("reason", ""))
    return None
