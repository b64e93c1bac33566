"""`bimode mechanism`."""

from typing import Annotated

import typer


def mechanism(
    arms: Annotated[
        str, typer.Option(help="Names with commas. The default is every way of submitting.")
    ] = "",
    repeats: Annotated[int, typer.Option(min=1, max=1000, help="How often each program is sent.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print every round.")] = False,
) -> None:
    """Send the same programs through each way of submitting them, and time the plumbing. No model is used."""
    from ..mechanism import WAYS, measure
    from ..mechanism.table import to_json, to_text

    rounds = measure([name.strip() for name in arms.split(",") if name.strip()] or WAYS, repeats)
    print(to_json(rounds) if as_json else to_text(rounds))
