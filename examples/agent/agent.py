"""An example agent: a tool-calling loop for any OpenAI-compatible server, using only the standard library.

    bimode run --agent command --model openai:MODEL --command 'python examples/agent/agent.py'

The brief comes on standard input, the tools are at BIMODE_TOOLS_URL, and what it prints is its answer.
BIMODE_BASE_URL is the model proxy, which adds the key, retries, and measures each request.
"""

import json
import os
import sys
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener


def ask(url: str, body: dict[str, Any] | None = None) -> Any:
    """Both addresses are on this machine, so the network's proxy is not used."""
    request = Request(url, json.dumps(body).encode() if body else None, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def ask_model(messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> dict[str, Any]:
    body = {"model": os.environ["BIMODE_MODEL"].removeprefix("openai:"), "messages": messages, "tools": tools}
    return dict(ask(f"{os.environ['BIMODE_BASE_URL']}/chat/completions", body)["choices"][0]["message"])


def main() -> None:
    tools_url = os.environ["BIMODE_TOOLS_URL"]
    tools = [{"type": "function", "function": tool} for tool in ask(tools_url)]
    messages = [{"role": "user", "content": sys.stdin.read()}]
    while (message := ask_model(messages, tools)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            output = ask(tools_url, call["function"])["output"]
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    print(message["content"] or "")


if __name__ == "__main__":
    main()
