"""An agent that knows nothing of bimode: OpenAI's client, and a shell of its own."""

import json
import subprocess
import sys

from openai import OpenAI

client, parameters = OpenAI(), {"type": "object", "properties": {"command": {"type": "string"}}}
tools = [{"type": "function", "function": {"name": "shell", "parameters": parameters}}]
messages = [{"role": "user", "content": sys.stdin.read()}]
while True:
    message = (
        client.chat.completions.create(model="gpt-5.5", messages=messages, tools=tools).choices[0].message
    )
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        done = subprocess.run(json.loads(call.function.arguments)["command"], shell=True, capture_output=True)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": done.stdout.decode()})
print(message.content)
