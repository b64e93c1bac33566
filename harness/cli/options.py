"""The options that several commands share, and the function that prints their `--json` output."""

from json import dumps
from typing import Annotated, Any

import typer


def _repeatable(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{help} Repeatable.")


Columns = Annotated[
    list[str] | None, _repeatable("--column", "NAME=THEIRS", "A table's own heading for a column.")
]
Values = Annotated[
    list[str] | None, _repeatable("--value", "NAME:OURS=THEIRS", "A table's own word: status:limit=killed.")
]
Units = Annotated[list[str] | None, _repeatable("--unit", "NAME=UNIT", "A table's own unit: time_s=ms.")]
Encoding = Annotated[
    str | None, typer.Option(help="A table's encoding, if it is not UTF-8 or UTF-16: cp1252.")
]
ExcludesCache = Annotated[
    bool, typer.Option("--input-excludes-cache", help="A table's input_tokens leave out the cached ones.")
]
AllowRead = Annotated[
    list[str] | None, _repeatable("--allow-read", "PATH", "Let the sandbox read this file or folder too.")
]
AllowHost = Annotated[
    list[str] | None, _repeatable("--allow-host", "HOST[:PORT]", "Let the sandbox reach this host too.")
]
NoSandbox = Annotated[
    bool, typer.Option("--no-sandbox", help="Let the agent run as you, with your files and your network.")
]


def sandbox_flags(
    allow_read: list[str] | None, allow_host: list[str] | None, no_sandbox: bool
) -> dict[str, Any]:
    """Return the sandbox flags under their experiment-file keys, with None for those not given."""
    return {
        "allow_read": allow_read or None,
        "allow_host": allow_host or None,
        "no_sandbox": no_sandbox or None,
    }


def print_json(data: object) -> None:
    """Print JSON in ASCII, because a name may hold characters that a terminal would act on."""
    print(dumps(data, indent=1))
