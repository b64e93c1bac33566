"""An in-house agent on the standard library alone: a loop around any OpenAI-compatible server, with no MCP.

    BIMODE_PASS_ENV=OPENAI_API_KEY bimode run --agent command --model MODEL \\
        --command 'python examples/agent/agent.py'

The brief comes on standard input, the tools are at BIMODE_TOOLS_URL, and what it prints is its answer.
"""

import json
import os
import sys
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener, urlopen


def use_tools(call: dict[str, Any] | None = None) -> Any:
    """Without a call, list the tools. They are on this machine, so no proxy is used."""
    data = json.dumps(call).encode() if call else None
    with build_opener(ProxyHandler({})).open(os.environ["BIMODE_TOOLS_URL"], data) as reply:
        return json.load(reply)


def ask_model(messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> dict[str, Any]:
    base_url = os.environ.get("BIMODE_BASE_URL", "https://api.openai.com/v1").rstrip("/")
    body = {"model": os.environ["BIMODE_MODEL"].removeprefix("openai:"), "messages": messages, "tools": tools}
    key = os.environ.get("OPENAI_API_KEY", "none")
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    with urlopen(Request(f"{base_url}/chat/completions", json.dumps(body).encode(), headers)) as reply:
        completion = json.load(reply)
    report_usage(completion["usage"])
    return dict(completion["choices"][0]["message"])


def report_usage(usage: dict[str, Any]) -> None:
    line = {
        "input_tokens": usage["prompt_tokens"],
        "cached_tokens": (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        "output_tokens": usage["completion_tokens"],
    }
    with open(os.environ["BIMODE_USAGE_FILE"], "a") as file:
        print(json.dumps(line), file=file)


def main() -> None:
    tools = [{"type": "function", "function": tool} for tool in use_tools()]
    messages = [{"role": "user", "content": sys.stdin.read()}]
    while (message := ask_model(messages, tools)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            output = use_tools(call["function"])["output"]
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    print(message["content"] or "")


if __name__ == "__main__":
    main()
