"""Find the error in a call's output, and take out its particulars, so that like errors can be counted."""

import re

MOST_CHARS = 160
MOST_LINES_OF_AN_ERROR = 5
_READ_CHARS = 20_000
_ESCAPES = re.compile(r"\x1b\[[0-9;]*m")
_EXIT = re.compile(
    r"^(?:\[exit status|Exit code|Process exited with code|Command exited with code) ([1-9]\d*)\]?$", re.M
)
_EXCEPTION = re.compile(r"^(?:Uncaught )?(?:[\w.]*\.)?([A-Z]\w*(?:Error|Exception)|Error)\b(?::.*)?$", re.M)
_COMPLAINT = re.compile(r"^[^\w\n]*(?:error|fatal|failed)\b.*\w.*|^ *✗ .*", re.I | re.M)
_BEGINS_WITH_AN_ERROR = re.compile(r"\s*(?:### )?(?:error:|Error\n|<tool_use_error>)", re.I)
_LOCATOR = re.compile(r"\b(?:get_?[bB]y_?\w+|locator)\(.*\)(?:\.first|\.last)?(?= [a-z])")
_PARTICULARS = [
    (r"^(?:Uncaught |error: )+\"?|</?tool_use_error>|✗ ", ""),
    (r"\b(?:[Pp]age|[Ll]ocator|[Ff]rame|ElementHandle)\.\w+: ", ""),
    (r"^Error: (?=\w+Error\b)", ""),
    (r"<[a-z]\w*[ >].*", "…"),
    (r"\w+://\S+|(?<![\w<])(?:<\w+>|~)?(?:/[\w.@<>~+-]+){2,}/?", "…"),
    (r"""(?<!\w)(['"`]).*?\1(?!\w)""", "…"),
    (r"\d+(?:[.,_]\d+)*", "N"),
    (r"\s+", " "),
]
_SUBSTITUTIONS = [(re.compile(pattern), words) for pattern, words in _PARTICULARS]


def shows_a_failure(output: str) -> bool:
    """For a call that has no round to say how it ended."""
    ends = f"{output[:300]}\n{output[-100:]}"
    return bool(_BEGINS_WITH_AN_ERROR.match(output) or _EXIT.search(ends))


def error_in(output: str) -> str:
    """The last exception, else the first complaint, else the last of a few lines. Empty if it has none."""
    if len(output) > 2 * _READ_CHARS:
        output = f"{output[:_READ_CHARS]}\n{output[-_READ_CHARS:]}"
    text = _EXIT.sub("", _ESCAPES.sub("", output)).strip()
    if exceptions := list(_EXCEPTION.finditer(text)):
        found = exceptions[-1]
        following = text[found.end() :].lstrip("\n").partition("\n")[0]
        # After a timeout, the runtime says why on the next line.
        is_explained = found[1] == "TimeoutError" and _LOCATOR.match(following)
        return f"{found[0]} {following}" if is_explained else found[0]
    if complaint := _COMPLAINT.search(text):
        return complaint[0].strip()
    lines = [line for line in text.split("\n") if line.strip(" >.") and not line.startswith("[bimode]")]
    if len(lines) > MOST_LINES_OF_AN_ERROR:
        return "No error message was found in its output"
    return lines[-1].strip() if lines else ""


def without_particulars(error: str) -> str:
    error = _LOCATOR.sub("The locator", error[: 4 * MOST_CHARS])
    for pattern, words in _SUBSTITUTIONS:
        error = pattern.sub(words, error)
    error = error.strip(' "')
    return error if len(error) <= MOST_CHARS else f"{error[:MOST_CHARS]}…"
