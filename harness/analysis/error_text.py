"""Extract the error from a tool call's output, and normalise it so that similar errors can be grouped."""

import re

MAX_CHARS = 160
MAX_ERROR_LINES = 5
NO_MESSAGE = "<no-message>"
"""The placeholder that `error_in` returns for a long output in which it finds no error message."""
_READ_CHARS = 20_000
_ESCAPES = re.compile(r"\x1b\[[0-9;]*m")
_EXIT = re.compile(
    r"^(?:\[exit status|Exit code|Process exited with code|Command exited with code) ([1-9]\d*)\]?$", re.M
)
_EXCEPTION = re.compile(r"^(?:Uncaught )?(?:[\w.]*\.)?([A-Z]\w*(?:Error|Exception)|Error)\b(?::.*)?$", re.M)
_ERROR_LINE = re.compile(r"^[^\w\n]*(?:error|fatal|failed)\b.*\w.*|^ *✗ .*", re.I | re.M)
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
    """Guess from its output whether a call failed. This is for calls that have no round in the journal."""
    ends = f"{output[:300]}\n{output[-100:]}"
    return bool(_BEGINS_WITH_AN_ERROR.match(output) or _EXIT.search(ends))


def error_in(output: str) -> str:
    """Return the error message in a failed call's output.

    That is its last exception, or else its first error line. With neither, it is the last line of a short
    output, and `NO_MESSAGE` for a long one.
    """
    if len(output) > 2 * _READ_CHARS:
        output = f"{output[:_READ_CHARS]}\n{output[-_READ_CHARS:]}"
    text = _EXIT.sub("", _ESCAPES.sub("", output)).strip()
    if exceptions := list(_EXCEPTION.finditer(text)):
        found = exceptions[-1]
        following = text[found.end() :].lstrip("\n").partition("\n")[0]
        # After a timeout, the runtime says why on the next line.
        is_explained = found[1] == "TimeoutError" and _LOCATOR.match(following)
        return f"{found[0]} {following}" if is_explained else found[0]
    if error_line := _ERROR_LINE.search(text):
        return error_line[0].strip()
    lines = [line for line in text.split("\n") if line.strip(" >.") and not line.startswith("[bimode]")]
    if len(lines) > MAX_ERROR_LINES:
        return NO_MESSAGE
    return lines[-1].strip() if lines else ""


def without_particulars(error: str) -> str:
    """Replace the locators, paths, quoted text and numbers in an error with generic marks."""
    error = _LOCATOR.sub("The locator", error[: 4 * MAX_CHARS])
    for pattern, words in _SUBSTITUTIONS:
        error = pattern.sub(words, error)
    error = error.strip(' "')
    return error if len(error) <= MAX_CHARS else f"{error[:MAX_CHARS]}…"
