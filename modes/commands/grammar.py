"""Parse the arguments of a single command.

This avoids argparse, so that a command starts as fast as a heredoc.
"""

from ..options import WrongUsage

# This table gives the syntax of each command. ELEMENT is a ref, or the flags in _TARGET_FLAGS. Brackets mark
# an optional argument, `...` one that may repeat, and `=` a flag that takes a value.
COMMANDS = {
    "open": "URL",
    "back": "",
    "reload": "",
    "url": "",
    "snapshot": "[ELEMENT] --find= --find-pattern= --viewport --changes --urls --no-settle",
    "settle": "",
    "find": "ELEMENT",
    "read": "[ELEMENT] --all --attribute=",
    "wait": "ELEMENT --gone",
    "click": "ELEMENT --double --download=",
    "hover": "ELEMENT",
    "fill": "ELEMENT TEXT",
    "select": "ELEMENT OPTION...",
    "check": "ELEMENT",
    "uncheck": "ELEMENT",
    "upload": "ELEMENT FILE...",
    "press": "[ELEMENT] KEY",
    "scroll": "[ELEMENT] --by=",
    "screenshot": "[ELEMENT] FILE",
    "show": "FILE",
    "tabs": "",
    "switch": "TAB",
    "close": "[TAB]",
    "dialogs": "accept|dismiss [TEXT]",
    "element-timeout": "SECONDS",
    "console": "",
    "errors": "",
    "requests": "",
}
_LOCATOR_KINDS = ("role", "label", "text", "css")
_TARGET_FLAGS = (
    "--role= --name= --label= --text= --css= --has-text= --no-text= --nth= --frame= --exact".split()
)
_LIMIT_FLAGS = ["--timeout=", "--max-output="]


class ParsedCommand:
    """The arguments of one command, sorted by their purpose. Flags are stored without their dashes."""

    def __init__(self) -> None:
        self.target: dict[str, str] = {}
        """The ref or the flags that name the element."""
        self.values: list[str] = []
        """The positional arguments, other than a ref."""
        self.flags: dict[str, str] = {}
        """The flags that belong to this command in particular."""
        self.limits: list[str] = []
        """The words of --timeout and --max-output, as `Options` takes them."""


def parse(command: str, words: list[str]) -> ParsedCommand:
    """Parse the words after a command's name. If they are wrong, raise WrongUsage with its syntax."""
    if command not in COMMANDS:
        raise WrongUsage(f"There is no command {command!r}. See `bimode-browser --help`.")
    syntax = COMMANDS[command]
    parts = syntax.split()
    positionals = [part for part in parts if not part.startswith("--") and "ELEMENT" not in part]
    takes_element = "ELEMENT" in syntax
    try:
        parsed = _sort_words(words, parts, takes_element)
        if takes_element:
            _resolve_target(parsed, len(positionals), required="ELEMENT" in parts)
        for part in positionals[len(parsed.values) :]:
            if not part.startswith("["):
                raise WrongUsage(f"{part} is missing.")
        if len(parsed.values) > len(positionals) and "..." not in syntax:
            raise WrongUsage(f"Unexpected {parsed.values[len(positionals)]!r}. Quote a text that has spaces.")
    except WrongUsage as error:
        usage = " ".join(f"[{part.replace('=', ' VALUE')}]" if part[0] == "-" else part for part in parts)
        raise WrongUsage(
            f"{error}\nUsage: bimode-browser {command} {usage}\nSee `bimode-browser commands`."
        ) from None
    return parsed


def _sort_words(words: list[str], syntax_parts: list[str], takes_element: bool) -> ParsedCommand:
    """Sort the words of a command line into positional values and the three kinds of flag."""
    parsed = ParsedCommand()
    target_flags = _TARGET_FLAGS if takes_element else []
    known_flags = [*syntax_parts, *target_flags, *_LIMIT_FLAGS]
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            parsed.values += remaining
            break
        if not word.startswith("--"):
            parsed.values.append(word)
            continue

        flag, equals_sign, inline_value = word.partition("=")
        if f"{flag}=" in known_flags:
            spelling = f"{flag}="
            value = inline_value if equals_sign else next(remaining, None)
        elif word in known_flags:
            spelling = flag
            value = ""
        else:
            raise WrongUsage(f"Unexpected {word!r}. Put `--` before a text that starts with dashes.")
        if value is None:
            raise WrongUsage(f"{flag} needs a value.")
        if flag in ("--nth", "--by") and not value.removeprefix("-").isdecimal():
            raise WrongUsage(f"{flag} takes a whole number, not {value!r}.")

        if spelling in _LIMIT_FLAGS:
            parsed.limits += [flag, value]
            continue
        destination = parsed.target if spelling in target_flags else parsed.flags
        name = flag.removeprefix("--")
        if name in destination:
            raise WrongUsage(f"{flag} is given twice.")
        destination[name] = value
    return parsed


def _resolve_target(parsed: ParsedCommand, positional_count: int, required: bool) -> None:
    """Check that the element is named in only one way. If that is by a ref, move the ref into the target."""
    kinds = [kind for kind in _LOCATOR_KINDS if kind in parsed.target]
    if len(kinds) > 1:
        raise WrongUsage(f"Use --{kinds[0]} or --{kinds[1]}, not both. --has-text narrows either.")
    if "name" in parsed.target and "role" not in parsed.target:
        raise WrongUsage("--name goes with --role.")
    if kinds:
        return
    if parsed.values and (required or len(parsed.values) > positional_count):
        word = parsed.values.pop(0)
        ref = word.strip("[]@")
        if not _is_ref(ref):
            raise WrongUsage(f"{word!r} is not a ref. Use --role, --label, --text or --css.")
        if "frame" in parsed.target:
            raise WrongUsage("A ref needs no --frame.")
        parsed.target["ref"] = ref
    elif required or parsed.target.keys() - {"frame"}:
        raise WrongUsage("Name an element by its ref, or with --role, --label, --text or --css.")


def _is_ref(text: str) -> bool:
    """Return whether the text has the form `e12`, or `f3e12` for an element in a frame."""
    frame, _, number = text.partition("e")
    is_valid_frame = frame == "" or (frame.startswith("f") and frame[1:].isdecimal())
    return is_valid_frame and number.isdecimal()
