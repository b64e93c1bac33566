"""Grade an outcome by the checks that a suite file declares."""

import json
import re
import tempfile
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path

from bimode.tasks import SetupError, answers
from bimode.tasks.deadline import deadline
from bimode.tasks.declared.schema import CheckSpec
from bimode.tasks.shell import Shell
from bimode.tasks.task import Check, Outcome

PATTERN_S = 5


def grade(name: str, spec: CheckSpec, outcome: Outcome, shell: Shell) -> Check:
    if spec.command is not None:
        return _run_command(name, spec.command, outcome, shell)
    passed, reason = _holds(spec, outcome)
    return Check(name, passed, f"expected {spec.kind} {getattr(spec, spec.kind)!r}{reason and '; '}{reason}")


def _holds(spec: CheckSpec, outcome: Outcome) -> tuple[bool, str]:
    """Whether the check passes, and what a reader of the answer might not see about why."""
    answer = outcome.answer
    if spec.answer is not None:
        return _bare(answer) == _bare(spec.answer), ""
    if spec.answer_matches is not None:
        problem = f"The pattern {spec.answer_matches!r} took over {PATTERN_S} s on the answer. Simplify it."
        with deadline(PATTERN_S, SetupError(problem)):
            return re.search(spec.answer_matches, answer) is not None, ""
    if spec.number is not None:
        stated = answers.figure(answer, "answer")
        # The hair of slack keeps a figure at the very edge from failing by floating-point error.
        return answers.close(stated, spec.number, spec.tolerance + 1e-9), f"got {stated}"
    if spec.url is not None:
        # Only * is special: ? and [ are ordinary in a URL.
        pattern = "*" + re.sub(r"[?\[]", r"[\g<0>]", spec.url) + "*"
        return any(fnmatchcase(page.url, pattern) for page in outcome.pages), ""
    texts = [answer] if spec.text is None else [page.text for page in outcome.pages]
    reasons = [answers.lacks(text, getattr(spec, spec.kind)) for text in texts]
    return (True, "") if "" in reasons else (False, max(reasons, key=len, default="no tab is open"))


def _bare(text: str) -> str:
    """Without the code fence, quotes, emphasis and full stop that may stand around an answer."""
    unfenced = re.sub(r"^```\w*\n", "", text.strip())
    return " ".join(answers.fold(unfenced).split()).lstrip("*\"' ").rstrip("*\"'.。 ")


def _run_command(name: str, command: str, outcome: Outcome, shell: Shell) -> Check:
    contents = {
        "BIMODE_ANSWER_FILE": outcome.answer,
        "BIMODE_TEXT_FILE": outcome.pages[0].text if outcome.pages else "",
        "BIMODE_PAGES_FILE": json.dumps([asdict(page) for page in outcome.pages]),
    }
    with tempfile.TemporaryDirectory(prefix="bimode-check-") as folder:
        files = {variable: str(Path(folder, variable.lower())) for variable in contents}
        for variable, text in contents.items():
            Path(files[variable]).write_text(text, encoding="utf-8", errors="replace")
        status, output = shell.run(
            "The check", command, BIMODE_SCRATCH=str(outcome.scratch or folder), **files
        )
    return Check(name, status == 0, output or f"exit status {status}")
