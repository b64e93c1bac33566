"""The known model providers, and which address and key a model's name leads to."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import urlsplit

from bimode.base.errors import UsageError


class Service(NamedTuple):
    """One provider. `SERVICES` lists it under the prefix that Pydantic AI uses for it."""

    key_variables: tuple[str, ...]
    settings: str
    """The class under pydantic_ai.models that lists the provider's model settings."""
    price_list: str | None = None
    url_variable: str = ""
    url: str = ""
    """The provider's default base URL."""
    api: str = "chat"
    key_header: str = "authorization"
    models: str = ""
    """A regular expression for the start of the names of the provider's own models."""
    login_variables: tuple[str, ...] = ()
    """Variables that hold a login, which a program sends in place of a key."""
    extra: str = "llm"
    needs_key: bool = True
    states_cost: bool = False
    """True if each reply says what was billed."""


_CHAT, _RESPONSES = "openai.OpenAIChatModelSettings", "openai.OpenAIResponsesModelSettings"
_OPENAI = Service(
    ("OPENAI_API_KEY",),
    _RESPONSES,
    "openai",
    "OPENAI_BASE_URL",
    "https://api.openai.com/v1",
    api="responses",
    models=r"gpt-|o\d",
)
_AZURE = Service(("AZURE_OPENAI_API_KEY",), _CHAT, "azure", "AZURE_OPENAI_ENDPOINT", key_header="api-key")
SERVICES = {
    "openai": _OPENAI,
    "openai-responses": _OPENAI,
    "openai-chat": _OPENAI._replace(settings=_CHAT, api="chat"),
    "anthropic": Service(
        ("ANTHROPIC_API_KEY",),
        "anthropic.AnthropicModelSettings",
        "anthropic",
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        api="messages",
        key_header="x-api-key",
        models="claude|sonnet|opus|haiku",
        login_variables=("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    ),
    "google": Service(
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "google.GoogleModelSettings",
        "google",
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com",
        api="gemini",
        key_header="x-goog-api-key",
        models="gemini",
        extra="google",
    ),
    "azure": _AZURE,
    "azure-responses": _AZURE._replace(settings=_RESPONSES, api="responses"),
    "bedrock": Service(
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "bedrock.BedrockModelSettings",
        "aws",
        api="converse",
        extra="bedrock",
        needs_key=False,
    ),
    "deepseek": Service(("DEEPSEEK_API_KEY",), _CHAT, "deepseek", url="https://api.deepseek.com"),
    "openrouter": Service(
        ("OPENROUTER_API_KEY",),
        "openrouter.OpenRouterModelSettings",
        "openrouter",
        url="https://openrouter.ai/api/v1",
        states_cost=True,
    ),
    "ollama": Service(
        ("OLLAMA_API_KEY",), _CHAT, None, "OLLAMA_BASE_URL", "http://localhost:11434/v1", needs_key=False
    ),
}


def split_model(model: str) -> tuple[str | None, str]:
    """Split a model into its provider prefix, or None, and its name.

    The name may contain a colon, as `qwen3:8b` does.
    """
    prefix, colon, name = model.partition(":")
    return (prefix.lower(), name) if colon and prefix.lower() in SERVICES else (None, model)


def provider_of(prefix: str | None) -> str | None:
    """Return the prefix without its API variant: `openai` for `openai-chat`."""
    return prefix.partition("-")[0] if prefix else prefix


def service_at(base_url: str | None) -> str | None:
    """Return the prefix of the provider that a base URL belongs to, if it can be recognised."""
    parts = urlsplit(base_url or "")
    host = f".{parts.hostname}".removesuffix(".")
    for prefix in ("deepseek", "openrouter"):
        if host.endswith(f".{urlsplit(SERVICES[prefix].url).hostname}"):
            return prefix
    return "ollama" if parts.port == urlsplit(SERVICES["ollama"].url).port else None


def services_named_by(variables: Collection[str]) -> list[str]:
    """Return the prefix of each provider whose key, login or address is among these variables."""
    return [
        prefix
        for prefix, service in SERVICES.items()
        if prefix == provider_of(prefix)
        and {*service.key_variables, *service.login_variables, service.url_variable} & set(variables)
    ]


def likely_service(name: str, variables: Collection[str]) -> str | None:
    """Guess the provider of a model without a prefix, from the program's variables and the model's name."""
    given = services_named_by(variables)
    if len(given) == 1:
        return given[0]
    makers = (each for each in given or SERVICES if SERVICES[each].models)
    return next((each for each in makers if re.match(SERVICES[each].models, name, re.I)), None)


class Route(NamedTuple):
    """Where a model's requests go, and with which key."""

    prefix: str
    name: str
    base_url: str
    key_variable: str
    key: str
    problem: str = ""
    """What is wrong with the key. It is raised late, so that a dry run can check the rest without a key."""

    @property
    def service(self) -> Service:
        return SERVICES[self.prefix]

    @property
    def destination(self) -> str:
        return destination(self.key_variable if self.key else None, self.base_url)


def find_route(
    model: str, base_url: str | None, key_variable: str | None, default_prefix: str | None = None
) -> Route:
    """Find the address and the key for a model. `default_prefix` applies if the model has no prefix."""
    prefix, name = split_model(model)
    if not (default_prefix or (name and (prefix or base_url))):
        raise UsageError(
            f"Cannot tell who serves the model {model!r}. Write openai:NAME, or give the base URL of an "
            f"OpenAI-compatible server. The other prefixes are {', '.join(list(SERVICES)[1:])}."
        )
    variables: tuple[str, ...] = ()
    if prefix is None or (prefix == "openai" and base_url):
        # Nearly every other server speaks Chat Completions alone, and is given its key as OpenAI's.
        default_prefix = default_prefix or "openai-chat"
        prefix, variables = service_at(base_url) or default_prefix, SERVICES[default_prefix].key_variables
    service = SERVICES[prefix]
    variables = (key_variable,) if key_variable else service.key_variables + variables
    variable = next((each for each in variables if os.environ.get(each, "").strip()), variables[0])
    key, problem = os.environ.get(variable, "").strip(), ""
    if not key and (key_variable or (service.needs_key and not base_url)):
        problem = f"{model or 'The model'} needs a key. Set {variable}."
    elif not (key.isascii() and key.isprintable()):
        key, problem = "", f"{variable} holds a character that no key has. Copy the key again."
    url = base_url or os.environ.get(service.url_variable) or service.url
    return Route(prefix, name, url, variable, key, problem)


def destination(key_variable: str | None, url: str) -> str:
    """Describe where a key is sent. A run prints this before it starts."""
    return f"{key_variable or 'no key'} goes to {urlsplit(url).netloc.rpartition('@')[2]}"
