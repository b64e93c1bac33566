"""Who serves a model, at what address, and with which of the user's keys."""

import os
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import urlsplit

from ..errors import UsageError


class Service(NamedTuple):
    """One of Pydantic AI's providers, by the prefix that it has there too."""

    key_variables: tuple[str, ...]
    settings: str
    """The class under pydantic_ai.models that lists its settings."""
    price_list: str | None = None
    url_variable: str = ""
    found_at: str = ""
    """How its host and port end, so that a base URL alone can name it."""
    extra: str = "llm"
    needs_key: bool = True


_CHAT, _RESPONSES = "openai.OpenAIChatModelSettings", "openai.OpenAIResponsesModelSettings"
_OPENAI = Service(("OPENAI_API_KEY",), _RESPONSES, "openai", "OPENAI_BASE_URL")
_AZURE = Service(("AZURE_OPENAI_API_KEY",), _CHAT, "azure", "AZURE_OPENAI_ENDPOINT")
SERVICES = {
    "openai": _OPENAI,
    "openai-responses": _OPENAI,
    "openai-chat": _OPENAI._replace(settings=_CHAT),
    "anthropic": Service(
        ("ANTHROPIC_API_KEY",), "anthropic.AnthropicModelSettings", "anthropic", "ANTHROPIC_BASE_URL"
    ),
    "google": Service(
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"), "google.GoogleModelSettings", "google", extra="google"
    ),
    "azure": _AZURE,
    "azure-responses": _AZURE._replace(settings=_RESPONSES),
    "bedrock": Service(
        ("AWS_BEARER_TOKEN_BEDROCK",), "bedrock.BedrockModelSettings", "aws", extra="bedrock", needs_key=False
    ),
    "deepseek": Service(("DEEPSEEK_API_KEY",), _CHAT, "deepseek", found_at="api.deepseek.com"),
    "openrouter": Service(
        ("OPENROUTER_API_KEY",), "openrouter.OpenRouterModelSettings", "openrouter", found_at="openrouter.ai"
    ),
    "ollama": Service(("OLLAMA_API_KEY",), _CHAT, None, "OLLAMA_BASE_URL", ":11434", needs_key=False),
}
OLLAMA_URL = "http://localhost:11434/v1"
_USUAL_URLS = {
    "openai": "https://api.openai.com",
    "anthropic": "https://api.anthropic.com",
    "google": "https://generativelanguage.googleapis.com",
    "deepseek": "https://api.deepseek.com",
    "openrouter": "https://openrouter.ai",
    "ollama": OLLAMA_URL,
}


def usual_urls(model: str | None, variables: Collection[str]) -> list[str]:
    """Where a program will look for its model, going by the model's prefix and the keys that it is given."""
    prefix = (split_model(model or "")[0] or "").partition("-")[0]
    return [
        url
        for name, url in _USUAL_URLS.items()
        if name == prefix or any(variable in variables for variable in SERVICES[name].key_variables)
    ]


def split_model(model: str) -> tuple[str | None, str]:
    """The prefix, if one is named, and the model's own name, which may hold a colon too (`qwen3:8b`)."""
    prefix, colon, name = model.partition(":")
    return (prefix.lower(), name) if colon and prefix.lower() in SERVICES else (None, model)


class Route(NamedTuple):
    """The way to a model."""

    prefix: str
    name: str
    base_url: str | None
    key_variable: str
    key: str
    problem: str = ""
    """What is wrong with the key. It is told last, so that a machine without one can check the rest."""


def find_route(model: str, base_url: str | None, key_variable: str | None) -> Route:
    prefix, name = split_model(model)
    if not name or not (prefix or base_url):
        raise UsageError(
            f"Cannot tell who serves the model {model!r}. Write openai:NAME, or give the base URL of an "
            f"OpenAI-compatible server. The other prefixes are {', '.join(list(SERVICES)[1:])}."
        )
    variables: tuple[str, ...] = ()
    if prefix is None or (prefix == "openai" and base_url):
        host = urlsplit(base_url or "").netloc.lower()
        known = (each for each, found in SERVICES.items() if found.found_at and host.endswith(found.found_at))
        # Nearly every other server speaks Chat Completions alone, and is given its key as OpenAI's.
        prefix, variables = next(known, "openai-chat"), _OPENAI.key_variables
    service = SERVICES[prefix]
    variables = (key_variable,) if key_variable else service.key_variables + variables
    variable = next((each for each in variables if os.environ.get(each, "").strip()), variables[0])
    key, problem = os.environ.get(variable, "").strip(), ""
    if not key and (key_variable or (service.needs_key and not base_url)):
        problem = f"{model} needs a key. Set {variable}."
    elif not (key.isascii() and key.isprintable()):
        key, problem = "", f"{variable} holds a character that no key has. Copy the key again."
    url = base_url or os.environ.get(service.url_variable) or (OLLAMA_URL if prefix == "ollama" else None)
    return Route(prefix, name, url, variable, key, problem)


def destination(key_variable: str | None, url: str) -> str:
    """What a run says of a key before it starts."""
    return f"{key_variable or 'no key'} goes to {urlsplit(url).netloc.rpartition('@')[2]}"
