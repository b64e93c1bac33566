"""Say in a few lines why a call to Playwright failed, in place of its log of every retry."""

import re

from .masking import as_text, without_logins

MOST_MATCHES = 4
LONGEST_ELEMENT = 140
_ESCAPES = re.compile(r"\x1b\[[0-9;]*m")
_BULLET = re.compile(r"^\s*(- |\d+ × )")
# The frames of an evaluated script. Those of the page's own files stay.
_EVALUATING = re.compile(r"\n +at .*(\(eval at evaluate |UtilityScript\.|\(<anonymous>\)).*")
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


def stale(ref: str) -> str:
    return f"Ref {ref} is stale: this tab has no such element now. Take a new snapshot."


def explain(message: str) -> str:
    head, _, log = as_text(without_logins(_ESCAPES.sub("", message))).partition("\nCall log:\n")
    head = _EVALUATING.sub("", head).strip().removeprefix("Error: ")
    if "strict mode violation" in head:
        return _several(head)
    steps = [_BULLET.sub("", line).strip() for line in log.splitlines() if line.strip()]
    if not steps or not head.startswith("Timeout"):
        return "\n".join([head, *(hint for sign, hint in _HINTS.items() if sign in head)])
    target = re.fullmatch(r"waiting for (.*?)(?: to be (?:visible|hidden|detached))?", steps[0])
    return f"{head}\n{f'{target[1]} {_cause(steps[1:])}' if target else steps[-1]}."


def _cause(steps: list[str]) -> str:
    for step in reversed(steps):
        for sign, cause in _CAUSES.items():
            if found := re.fullmatch(sign, step):
                return cause.format(*map(_short, found.groups()))
    if any(step.startswith("locator resolved to") for step in steps):
        # What is typed may be a password, and may have several lines.
        typing = (
            found[1] for step in steps if (found := re.match(r"(?:elementHandle\.)?(fill|type)\(", step))
        )
        return f"was found, and the last step was: {_short(next(typing, steps[-1]))}"
    return "matches nothing" if not steps else f"matches nothing ({_short(steps[-1])})"


def _several(head: str) -> str:
    first, *matches = (line.strip() for line in head.splitlines() if line.strip())
    shown = []
    for match in matches[:MOST_MATCHES]:
        element, _, locator = match.rpartition(" aka ")
        shown.append(f"  {_short(element)} is {locator}")
    return "\n".join([first, *shown, *["  ..."] * (len(matches) > MOST_MATCHES)])


def _short(element: str) -> str:
    """An element's text is at its end, so the middle goes."""
    half = LONGEST_ELEMENT // 2
    return element if len(element) <= LONGEST_ELEMENT else f"{element[:half]}…{element[-half:]}"
