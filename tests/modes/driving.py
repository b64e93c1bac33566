"""Send code through a mode's real tools, as an agent does."""

import subprocess

from bimode.modes.registry import MODES
from bimode.modes.repl.screen import PROMPT
from bimode.modes.tools.shell import ShellTool
from bimode.modes.tools.terminal import TerminalTool


class Driver:
    """`run(code)` gives what the agent would read, less the REPL's prompt. `flags` go to the front end."""

    def __init__(self, mode, cwd, env, flags=()):
        self.mode, self._flags = MODES[mode], list(flags)
        self.is_repl = self.mode.front_end == "repl"
        if self.is_repl:
            self.tool = TerminalTool([*self.mode.command, *flags], cwd, env)
            self.greeting = self.tool.call({"action": "start"}).text
        else:
            self.tool = ShellTool(cwd, env)

    def run(self, code):
        arguments = self.mode.script([code])[-1][1]
        if not self.is_repl:
            arguments["command"] = arguments["command"].replace(" <<", f" {' '.join(self._flags)} <<", 1)
        return self.tool.call(arguments).text.removesuffix(PROMPT)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.tool.close()


def browser(env, *words, code="", cwd=None):
    """Run `bimode-browser` itself; with no words, as a Python heredoc."""
    command = ["bimode-browser", *(words or ["python"])]
    return subprocess.run(command, input=code, env=env, cwd=cwd, capture_output=True, text=True)


def printed(env, code, cwd=None):
    """The output of a heredoc that must succeed."""
    result = browser(env, code=code, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
