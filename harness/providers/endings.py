"""Classify how a model request ended, and decide whether the agent or the provider is responsible.

A failure that the conversation caused, such as a full context, is scored. Otherwise the wordier arm would
have its worst episodes excused.
"""

import json
import re

from bimode.base.errors import BimodeError

from ..errors import Declined, EpisodeError, OutOfBudget
from .conversation import Ending, Reply

MAX_REASON_CHARS = 1000
UNANSWERED: tuple[Ending, ...] = ("too-long", "outage", "rejected", "unusable")
"""The endings in which the model gave no reply at all."""

# Most providers give these no code of their own, so they are known by their words.
_TOO_LONG = re.compile(
    r"context[_ ]?(window|length|size|limit)|(prompt|input) is too long|request[_ ]too[_ ]large"
    r"|input token count.*exceeds|input length and .?max_tokens.? exceed|reduce the length of the messages"
    r"|too (many|much) (images|media)|(maximum|at most) (number of |of )?(\d+ )?image|many-image",
    re.I,
)
_FILTERED = re.compile(
    r"content[_ ](filter|policy|management)|invalid_prompt|was flagged|usage polic"
    r"|(cyber|misalignment)_?policy",
    re.I,
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|credit|balance)|credit balance|usage[_ ]limits?([_ ]reached|\.| has)"
    r"|(tokens|requests?)[_ ]?per[_ ]?(model[_ ]?per[_ ]?)?day|per-day|daily (\w+ )?(quota|limit)",
    re.I,
)
_TOO_LARGE_FOR_THE_RATE = re.compile(r"request too large", re.I)
_ABOUT_IMAGES = re.compile(
    r"(support|accept).{0,40}(image|vision)|(image|multi-?modal).{0,40}not supported", re.I
)
_ABOUT_RESPONSES_API = re.compile(r"v1/responses|Responses API", re.I)


def failure(status: int | None, said: object) -> Reply:
    """Return a `Reply` whose ending classifies a provider's error.

    `said` is the error's text or JSON. `status` is its HTTP status, or None if it has none, as when the error
    is inside a stream or the body of a successful response.
    """
    text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
    reason = " ".join(text.split())[:MAX_REASON_CHARS]
    return Reply(ending=_ending_of(status, text), reason=f"HTTP {status}: {reason}" if status else reason)


def _ending_of(status: int | None, text: str) -> Ending:
    if status and status >= 500:  # A busy server may blame its context size, which is shared.
        return "outage"
    if status == 402 or _NO_CREDIT.search(text):
        return "unusable"
    if status == 429:
        return "too-long" if _TOO_LARGE_FOR_THE_RATE.search(text) else "outage"
    if status == 413 or _TOO_LONG.search(text):
        return "too-long"
    if _FILTERED.search(text):
        return "content-filter"
    if status in (401, 403, 404):
        return "unusable"
    return "outage" if status in (None, 408, 409) else "rejected"


def outcome(reply: Reply, model: str, is_first: bool, has_ever_answered: bool) -> Exception | None:
    """Return the exception to raise if the conversation ends with this reply, or None if the reply is usable.

    Declined and OutOfBudget are scored, EpisodeError is not, and BimodeError stops the run. `is_first` means
    that the model has not yet replied in this episode. `has_ever_answered` also counts earlier episodes.
    """
    reason = reply.reason
    match reply.ending:
        case "refusal" | "content-filter":
            return Declined(reply.ending, reason)
        case "empty-reply":
            return Declined("empty-reply", f"The reply holds no text and no tool call ({reason}).")
        case "cut":
            return OutOfBudget(f"the reply was cut off ({reason})")
        case "too-long" if is_first:
            return BimodeError(
                f"The very first request is too large for {model}: {reason}\n"
                "Give the server a larger context or rate limit, or choose another model."
            )
        case "too-long":
            return OutOfBudget(f"the conversation is too long for the model: {reason}")
        case "outage":
            return EpisodeError("provider", f"{model} failed: {reason}")
        case "rejected" if has_ever_answered and not _ABOUT_IMAGES.search(reason):
            return EpisodeError("provider", f"{model} refused a request: {reason}")
        case "rejected" | "unusable":
            return BimodeError(f"{model} cannot be used: {reason}\n{_advice(reason)}")
    return None


def _advice(reason: str) -> str:
    if _ABOUT_IMAGES.search(reason):
        return "If it takes no images, give the llm agent `vision = false` under [options]."
    if _ABOUT_RESPONSES_API.search(reason):
        return "It needs the Responses API. Write its name after `openai-responses:`."
    if _NO_CREDIT.search(reason):
        return "The account's credit or quota is spent. Run the same command again once there is more."
    return "Check the model's name and settings, the base URL, the key and the account's credit."
