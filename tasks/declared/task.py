"""The `Task` that one entry of a suite file declares."""

import hashlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from bimode.base.hosts import is_loopback
from bimode.tasks.application import free_port, run_application
from bimode.tasks.declared.checks import grade
from bimode.tasks.declared.schema import TaskSpec, read_specs
from bimode.tasks.saved_login import require_saved_login
from bimode.tasks.server import serve
from bimode.tasks.shell import Shell, TeardownWarning
from bimode.tasks.task import Check, Instance, Outcome, Rubric, SetupError

_NO_DATA = ("__pycache__", "node_modules", ".git", ".venv")


def load_file(path: Path) -> list["DeclaredTask"]:
    return [DeclaredTask(spec, path.absolute().parent) for spec in read_specs(path)]


class DeclaredTask:
    """A task whose commands run in `folder`, the suite file's."""

    def __init__(self, spec: TaskSpec, folder: Path) -> None:
        self.name = spec.name
        self.description = spec.description
        self.seeded = spec.seeded
        self.exclusive = spec.exclusive
        is_local = bool(spec.serve or spec.app) or is_loopback(urlsplit(spec.start_url).hostname or "")
        self.needs_network = not is_local if spec.needs_network is None else spec.needs_network
        self.can_pass_untouched = not any(check.needs_an_answer for check in spec.checks)
        self._spec = spec
        self._folder = folder
        self._login_comes_later = self._rehearsing = False
        self.secrets = spec.secrets
        self._checks = {check.name or f"{check.kind}-{n}": check for n, check in enumerate(spec.checks, 1)}

    def fingerprint(self) -> str:
        # Paths are left out, so that a suite compares with its copy in another checkout.
        keys = {"prompt", "start_url", "checks", "setup", "seeded"} | ({"app"} if self._spec.app else set())
        asked = self._spec.model_dump_json(include=keys)
        digest = hashlib.sha256(asked.encode())
        for name, content in self._files().items():
            digest.update(name.encode() + hashlib.sha256(content).digest())
        return digest.hexdigest()[:16]

    @contextmanager
    def setup(self, seed: int | None) -> Iterator[Instance]:
        spec, seed_text = self._spec, str(seed or 0)
        secrets = self._secrets()
        with ExitStack() as stack:
            server = None
            if spec.serve:
                site = Starlette(routes=[Mount("/", StaticFiles(directory=spec.serve, html=True))])
                server = stack.enter_context(serve(site))
            port = free_port() if spec.app else 0
            origin = server.origin if server else f"http://127.0.0.1:{port}" if port else ""
            start_url = origin + spec.start_url.replace("{seed}", seed_text)
            variables = {"BIMODE_TASK": self.name, "BIMODE_SEED": seed_text, "BIMODE_START_URL": start_url}
            shell = Shell(self._folder, spec.command_timeout, variables, secrets)
            app = None
            if spec.app and not self._rehearsing:
                app = stack.enter_context(run_application(spec.app.start, spec.app.ready, port, shell))
                shell = app.shell
            # Registered first, because a set-up that fails half way has left something to clean.
            stack.callback(self._tear_down, shell)
            for command in spec.setup:
                shell.require("The set-up command", command)

            def check(outcome: Outcome) -> Sequence[Check]:
                if app:
                    app.require_running()
                checks = [grade(name, c, outcome, shell) for name, c in self._checks.items() if not c.rubric]
                return [*checks, Check("visited-site", bool(server.visits))] if server else checks

            instance = Instance(
                prompt=self._prompt(start_url, seed_text),
                start_url=start_url,
                check=check,
                check_timeout=Instance.check_timeout + spec.command_timeout * len(spec.checks),
                data_hash=f"{self.fingerprint()}-{seed_text}",
                files=self._files(),
                rubrics=[
                    Rubric(name, c.rubric, c.verification) for name, c in self._checks.items() if c.rubric
                ],
                solutions=self._solutions(start_url, seed),
                storage_state=self._login(),
                login_code=spec.app.login if spec.app else None,
                browser_options=self._browser_options(start_url),
                element_timeout=spec.element_timeout,
                secrets=secrets,
            )
            if server:
                instance = replace(
                    instance, wait_idle=server.wait_idle, bypassed_browser=server.bypassed_browser
                )
            yield instance

    def rehearse(self, seed: int | None) -> AbstractContextManager[Instance]:
        """Without running a command. Set-up may be what logs in, so the saved login need not exist yet."""
        quiet = DeclaredTask(self._spec.model_copy(update={"setup": [], "teardown": []}), self._folder)
        quiet._login_comes_later, quiet._rehearsing = bool(self._spec.setup), True
        return quiet.setup(seed)

    def shared_files(self) -> dict[Path, int]:
        """When each file that every copy of the application shares was last changed. Empty without one."""
        changed = {}
        for folder, folders, names in os.walk(self._folder) if self._spec.app else ():
            folders[:] = [name for name in folders if name not in _NO_DATA]
            for path in (Path(folder, name) for name in names):
                with suppress(OSError):
                    changed[path] = path.stat().st_mtime_ns
        return {path: time for path, time in changed.items() if path != self._spec.login}

    def _prompt(self, start_url: str, seed: str) -> str:
        spec = self._spec
        parts = [spec.prompt.strip().replace("{seed}", seed).replace("{start_url}", start_url)]
        if start_url not in parts[0]:
            parts.append(f"Start at {start_url}")
        if spec.files:
            parts.append(f"Files in your working directory: {', '.join(file.name for file in spec.files)}")
        if spec.secrets:
            parts.append(f"Your code can read these environment variables: {', '.join(spec.secrets)}")
        return "\n\n".join(parts)

    def _solutions(self, start_url: str, seed: int | None) -> Mapping[str, Sequence[str]]:
        given = {"start_url": start_url, "seed": seed}
        steps = [f"given = {given!r}\n{step}" for step in self._spec.solution]
        return {"python": steps} if steps else {}

    def _files(self) -> dict[str, bytes]:
        try:
            return {file.name: file.read_bytes() for file in self._spec.files}
        except OSError as error:
            raise SetupError(f"{self.name}: {error.filename} cannot be read: {error.strerror}.") from error

    def _secrets(self) -> dict[str, str]:
        needed = [*self._spec.secrets, *([auth.password_env] if (auth := self._spec.basic_auth) else [])]
        if missing := [name for name in needed if not os.environ.get(name)]:
            raise SetupError(f"{self.name} needs secrets that are not set. Export {', '.join(missing)}.")
        return {name: os.environ[name] for name in self._spec.secrets}

    def _browser_options(self, start_url: str) -> dict[str, object]:
        options: dict[str, object] = {"ignore_https_errors": True} if self._spec.ignore_https_errors else {}
        if auth := self._spec.basic_auth:
            url = urlsplit(start_url)
            # Playwright compares this with an origin as browsers write it, and then answers no other site.
            host = url.netloc.rpartition("@")[2].removesuffix(":443" if url.scheme == "https" else ":80")
            password, origin = os.environ[auth.password_env], f"{url.scheme}://{host}"
            options["http_credentials"] = {"username": auth.username, "password": password, "origin": origin}
        return options

    def _login(self) -> Path | None:
        """Read after set-up, which may be what logs in."""
        if (path := self._spec.login) is None or self._login_comes_later:
            return path
        return require_saved_login(path)

    def _tear_down(self, shell: Shell) -> None:
        for command in self._spec.teardown:
            try:
                shell.require("The tear-down command", command)
            except SetupError as error:
                warnings.warn(f"{self.name}: {error}", TeardownWarning, stacklevel=1)
