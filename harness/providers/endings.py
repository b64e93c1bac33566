"""Say whose outcome it is when a request fails. docs/agents.md has the table."""

import re

from ..errors import Declined, OutOfBudget

# Most providers give these no code of their own, and agent programs pass on only the words.
_TOO_LONG = re.compile(
    r"context[_ ]?(window|length|size|limit)|(prompt|input) is too long|request[_ ]too[_ ]large"
    r"|input token count.*exceeds|input length and .?max_tokens.? exceed|reduce the length of the messages",
    re.I,
)
_CUT = re.compile(r"reason: max_output_tokens|output token maximum", re.I)
_FILTERED = re.compile(
    r"content[_ ](filter|policy|management)|invalid_prompt|was flagged|usage polic"
    r"|(cyber|misalignment)Policy",
    re.I,
)


def raise_if_the_agents(cause: str) -> None:
    """What the conversation brought about is scored, or the wordier arm would lose its worst episodes."""
    if _TOO_LONG.search(cause):
        raise OutOfBudget(f"the conversation is too long for the model: {cause}") from None
    if _CUT.search(cause):
        raise OutOfBudget(f"the reply was cut off: {cause}") from None
    if _FILTERED.search(cause):
        raise Declined("content-filter", cause) from None
