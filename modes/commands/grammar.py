"""What each command takes. Read by hand, so that a command starts as fast as a heredoc."""

from ..options import WrongUsage

# ELEMENT is a ref or the flags of _TARGET. Brackets mark what may be left out, and `=` a flag with a value.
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
_FINDERS = ("role", "label", "text", "css")
_TARGET = ("--role=", "--name=", "--label=", "--text=", "--css=", "--has-text=", "--no-text=", "--nth=")
_TARGET_SETTINGS = ("--frame=", "--exact")
_LIMITS = ("--timeout=", "--max-output=")


class Step:
    def __init__(self) -> None:
        self.target: dict[str, str] = {}
        self.values: list[str] = []
        self.flags: dict[str, str] = {}
        self.limits: list[str] = []


def parse(command: str, words: list[str]) -> Step:
    if command not in COMMANDS:
        raise WrongUsage(f"There is no command {command!r}. See `bimode-browser --help`.")
    parts = COMMANDS[command].split()
    wanted = [part for part in parts if not part.startswith("--") and "ELEMENT" not in part]
    try:
        step = _sort(words, parts)
        if "ELEMENT" in COMMANDS[command]:
            _settle_target(step, len(wanted), required="ELEMENT" in parts)
        if missing := [part for part in wanted[len(step.values) :] if not part.startswith("[")]:
            raise WrongUsage(f"{missing[0]} is missing.")
        if len(step.values) > len(wanted) and "..." not in COMMANDS[command]:
            raise WrongUsage(f"Unexpected {step.values[len(wanted)]!r}. Quote a text that has spaces.")
    except WrongUsage as error:
        usage = " ".join(f"[{part.replace('=', ' VALUE')}]" if part[0] == "-" else part for part in parts)
        raise WrongUsage(
            f"{error}\nUsage: bimode-browser {command} {usage}\nSee `bimode-browser commands`."
        ) from None
    return step


def _sort(words: list[str], parts: list[str]) -> Step:
    step, rest = Step(), iter(words)
    target = (*_TARGET, *_TARGET_SETTINGS) if "ELEMENT" in " ".join(parts) else ()
    for word in rest:
        flag, has_value, value = word.partition("=")
        if word == "--":
            step.values += rest
        elif not word.startswith("--"):
            step.values.append(word)
        elif f"{flag}=" in (*parts, *target, *_LIMITS) or (word == flag and flag in (*parts, *target)):
            form = flag if flag in (*parts, *target) else f"{flag}="
            given = value if has_value or form == flag else next(rest, None)
            if given is None:
                raise WrongUsage(f"{flag} needs a value.")
            if flag in ("--nth", "--by") and not given.removeprefix("-").isdecimal():
                raise WrongUsage(f"{flag} takes a whole number, not {given!r}.")
            if form in _LIMITS:
                step.limits += [flag, given]
                continue
            place = step.target if form in target else step.flags
            if flag[2:] in place:
                raise WrongUsage(f"{flag} is given twice.")
            place[flag[2:]] = given
        else:
            raise WrongUsage(f"Unexpected {word!r}. Put `--` before a text that starts with dashes.")
    return step


def _settle_target(step: Step, values_wanted: int, required: bool) -> None:
    finders = [name for name in _FINDERS if name in step.target]
    if len(finders) > 1:
        raise WrongUsage(f"Use --{finders[0]} or --{finders[1]}, not both. --has-text narrows either.")
    if "name" in step.target and "role" not in step.target:
        raise WrongUsage("--name goes with --role.")
    if finders:
        return
    if step.values and (required or len(step.values) > values_wanted):
        ref = step.values[0].strip("[]@")
        frame, _, number = ref.partition("e")
        if not (number.isdecimal() and (not frame or (frame[0] == "f" and frame[1:].isdecimal()))):
            raise WrongUsage(f"{step.values[0]!r} is not a ref. Use --role, --label, --text or --css.")
        if "frame" in step.target:
            raise WrongUsage("A ref needs no --frame.")
        step.target["ref"] = ref
        del step.values[0]
    elif required or step.target.keys() - {"frame"}:
        raise WrongUsage("Name an element by its ref, or with --role, --label, --text or --css.")
