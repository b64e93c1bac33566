"""Read the options that only one kind of agent understands."""

from typing import TypeVar

from pydantic import ValidationError

from ..config import Player, Settings
from ..errors import UsageError

Options = TypeVar("Options", bound=Settings)


def read_options(kind: type[Options], player: Player) -> Options:
    try:
        return kind.model_validate(player.options)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(
            f"The {player.agent} agent's option {'.'.join(map(str, first['loc']))}: {first['msg']}. "
            f"Its options are {', '.join(kind.model_fields)}."
        ) from error
