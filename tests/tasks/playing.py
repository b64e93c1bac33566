"""Play a task's scripted steps through `bimode-browser`, or visit its site over plain HTTP."""

import json
import os
import subprocess
import sys
import urllib.request
import uuid
from pathlib import Path
from urllib.parse import urlencode

from bimode.tasks import Outcome

COMMAND = Path(sys.executable).with_name("bimode-browser")


def play(instance, home, scratch, steps=None):
    """Run each step as a heredoc in a space of its own, and return the last line printed."""
    for name, content in instance.files.items():
        (scratch / name).write_bytes(content)
    space = f"play-{uuid.uuid4().hex}"
    environment = {**os.environ, "BIMODE_HOME": str(home), "BIMODE_SPACE": space}

    def run(code):
        return subprocess.run(
            [COMMAND, "python"], input=code, cwd=scratch, env=environment, capture_output=True, text=True
        )

    try:
        for step in steps or instance.solutions["python"]:
            done = run(step)
            assert done.returncode == 0, done.stdout + done.stderr
    finally:
        run(f"await task_spaces.close({space!r})")
    return done.stdout.strip().rpartition("\n")[2]


def failed(instance, answer):
    """The names of the checks that do not pass."""
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return {check.name for check in instance.check(Outcome(text)) if not check.passed}


def get(instance, path, **query):
    return _send(instance, f"{path}?{urlencode(query)}", None, {})


def post(instance, path, **body):
    return _send(instance, path, json.dumps(body, default=str).encode(), {"Content-Type": "application/json"})


def post_form(instance, path, **fields):
    """A multipart form, in which a (name, bytes) pair is a file."""
    boundary = uuid.uuid4().hex
    body = b""
    for name, value in fields.items():
        file, content = (
            (f'; filename="{value[0]}"', value[1]) if isinstance(value, tuple) else ("", value.encode())
        )
        body += f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"{file}\r\n\r\n'.encode()
        body += content + b"\r\n"
    body += f"--{boundary}--\r\n".encode()
    return _send(instance, path, body, {"Content-Type": f"multipart/form-data; boundary={boundary}"})


def _send(instance, path, body, headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(instance.origin + path, body, headers)) as response:
        text = response.read().decode()
        return json.loads(text) if response.headers.get_content_subtype() == "json" else text
