"""Rewrite a Playwright error as a few lines that say why the call failed, without the log of every retry."""

import re

from .redaction import escape_control_chars, redact_logins

MAX_LISTED_MATCHES = 4
MAX_ELEMENT_CHARS = 140
_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")
_BULLET = re.compile(r"^\s*(- |\d+ × )")
# This matches the stack frames of a script passed to `evaluate`. Frames in the page's own files are kept.
_EVALUATE_STACK_FRAMES = re.compile(r"\n +at .*(\(eval at evaluate |UtilityScript\.|\(<anonymous>\)).*")
# Each key matches a step in Playwright's call log. Its value says what that step means for the element.
_CAUSES = {
    r"a clip intercepts pointer events": "is hidden: it is cut off by what it is in",
    r"(?:.* from )?(<.*?)(?: subtree)? intercepts pointer events": "is covered by {}",
    r"element is not visible|locator resolved to hidden .*": "is hidden",
    r"element is inside a hidden frame.*": "is in a hidden frame",
    r"element is not enabled": "is disabled",
    r"element is not editable": "is read-only",
    r"element is not stable": "keeps moving",
    r"element is inert": "is inert, as the page behind a dialog is",
    r"element is outside of the viewport": "is off the screen, and scrolling does not bring it in",
    r"did not find some options": "has no such option",
    r"option being selected is not enabled": "has that option disabled",
    r"element was detached from the DOM.*": "was taken out of the page",
    r"locator resolved to visible .*": "is still visible",
    r"waiting for scheduled navigations to finish": "was acted on, but the next page has not answered",
}
_HINTS = {
    "net::ERR_CERT_": "A new space can be told to ignore HTTPS errors. See help().",
    "net::ERR_INVALID_AUTH_CREDENTIALS": "The site asks for a password, which a new space can be given.",
}


def stale_ref_message(ref: str) -> str:
    return f"Ref {ref} is stale: this tab has no such element now. Take a new snapshot."


def explain_error(message: str) -> str:
    """Return a short version of a Playwright error message, with the cause of a timeout in plain words."""
    message = escape_control_chars(redact_logins(_COLOUR_CODES.sub("", message)))
    head, _, log = message.partition("\nCall log:\n")
    head = _EVALUATE_STACK_FRAMES.sub("", head).strip().removeprefix("Error: ")
    if "strict mode violation" in head:
        return _list_ambiguous_matches(head)
    steps = [_BULLET.sub("", line).strip() for line in log.splitlines() if line.strip()]
    if not steps or not head.startswith("Timeout"):
        hints = [hint for error_code, hint in _HINTS.items() if error_code in head]
        return "\n".join([head, *hints])
    target = re.fullmatch(r"waiting for (.*?)(?: to be (?:visible|hidden|detached))?", steps[0])
    if not target:
        return f"{head}\n{steps[-1]}."
    return f"{head}\n{target[1]} {_timeout_cause(steps[1:])}."


def _timeout_cause(steps: list[str]) -> str:
    """Return why a locator timed out, such as "is hidden", from the steps in Playwright's call log."""
    for step in reversed(steps):
        for pattern, cause in _CAUSES.items():
            if found := re.fullmatch(pattern, step):
                return cause.format(*map(_truncate_middle, found.groups()))
    if any(step.startswith("locator resolved to") for step in steps):
        return f"was found, and the last step was: {_truncate_middle(_last_step(steps))}"
    if steps:
        return f"matches nothing ({_truncate_middle(steps[-1])})"
    return "matches nothing"


def _last_step(steps: list[str]) -> str:
    """Return the last step of a call log, or only the word `fill` or `type` if the call typed text.

    The typed text is left out because it may be a password, and may span several lines of the log.
    """
    for step in steps:
        if typing := re.match(r"(?:elementHandle\.)?(fill|type)\(", step):
            return typing[1]
    return steps[-1]


def _list_ambiguous_matches(head: str) -> str:
    """Shorten the error for a locator with several matches to the first few, each with a locator for it."""
    first_line, *matches = (line.strip() for line in head.splitlines() if line.strip())
    lines = [first_line]
    for match in matches[:MAX_LISTED_MATCHES]:
        element, _, locator = match.rpartition(" aka ")
        lines.append(f"  {_truncate_middle(element)} is {locator}")
    if len(matches) > MAX_LISTED_MATCHES:
        lines.append("  ...")
    return "\n".join(lines)


def _truncate_middle(element: str) -> str:
    """Shorten an element's HTML by cutting out the middle, which keeps its tag and the text at its end."""
    half = MAX_ELEMENT_CHARS // 2
    return element if len(element) <= MAX_ELEMENT_CHARS else f"{element[:half]}…{element[-half:]}"
