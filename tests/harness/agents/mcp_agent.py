"""Stands in for an agent product: the official MCP client, with its decisions from the scripted model."""

import asyncio
import json
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

sys.path.append(str(Path(__file__).parents[3] / "examples" / "agent"))
from agent import ask_model


async def main(config, brief):
    (server,) = json.loads(Path(config).read_text())["mcpServers"].values()
    async with Client(StdioServerParameters(**server)) as client:
        tools = [
            {"type": "function", "function": {"name": tool.name, "parameters": tool.input_schema}}
            for tool in (await client.list_tools()).tools
        ]
        messages = [{"role": "user", "content": brief}]
        while (message := ask_model(messages, tools))["tool_calls"]:
            (call,) = message["tool_calls"]
            result = await client.call_tool(
                call["function"]["name"], json.loads(call["function"]["arguments"])
            )
            messages += [
                message,
                {"role": "tool", "tool_call_id": call["id"], "content": result.content[0].text},
            ]
    print(message["content"])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
