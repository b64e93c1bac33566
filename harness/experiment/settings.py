"""The base class of an experiment file's tables, and the small tables: the budget, prices and the judge."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def _base_url(url: str) -> str:
    """Check a base URL. It is stored in the manifest, so it must not contain a key."""
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", url, re.I):
        raise ValueError("must look like http://127.0.0.1:8080/v1")
    parts = urlsplit(url)
    _ = parts.port  # Raises if it is no number.
    if parts.username or parts.password or parts.query:
        raise ValueError("may hold no login or query. Put the key in an environment variable")
    return url


BaseUrl = Annotated[str, AfterValidator(_base_url)]


class Settings(BaseModel):
    """The base class of every table in an experiment file. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Budget(Settings):
    """The limits of one episode.

    An episode that reaches one ends with status `limit` and counts as failed.
    """

    tool_calls: int = Field(default=100, gt=0)
    model_calls: int | None = Field(default=None, gt=0)
    tokens: int | None = Field(default=None, gt=0)
    time_s: float = Field(default=1800, gt=0)
    cost_usd: float | None = Field(default=None, gt=0)


class Price(Settings):
    """A model's prices in US dollars per million tokens. The two cache prices default to the input price."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class JudgeSettings(Settings):
    """The model that grades rubrics."""

    model: str
    base_url: BaseUrl | None = None
    api_key_env: str | None = None
