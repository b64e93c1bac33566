"""A site's life in one episode, and the `Task` that serves a fresh one for each."""

import asyncio
import dataclasses
import hashlib
import inspect
import json
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import jinja2
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from bimode.tasks.server import serve
from bimode.tasks.site.solutions import load_solutions
from bimode.tasks.task import Check, Instance, Outcome

HERE = Path(__file__).parent
DELAY_S = (0.08, 0.35)


def seeded(*parts: object) -> random.Random:
    """A generator that depends on `parts` alone: string seeds do not vary with the process's hash seed."""
    return random.Random("/".join(map(str, parts)))


class Site(ABC):
    """One episode's site: the data of a seed, the routes that show it, and a record of what was done."""

    name: ClassVar[str]
    description: ClassVar[str]
    start_path: ClassVar[str] = "/"

    data: Any
    """Everything the answer depends on, as dataclasses, dates and JSON's types. Set by `__init__`."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    @abstractmethod
    def routes(self) -> Sequence[BaseRoute]: ...

    @abstractmethod
    def check(self, outcome: Outcome) -> Sequence[Check]: ...

    def given(self) -> Mapping[str, Any]:
        """What the prompt states. Solutions receive the same, so it must never hold the answer."""
        return {}

    def files(self) -> Mapping[str, bytes]:
        return {}

    @classmethod
    def folder(cls) -> Path:
        return Path(inspect.getfile(cls)).parent

    def render(self, template: str, /, status: int = 200, **context: object) -> HTMLResponse:
        """A page from templates/, which also sees the site's `data`."""
        page = _pages(self.folder()).get_template(template)
        return HTMLResponse(page.render(data=self.data, **context), status)

    async def pause(self, request: Request, between: tuple[float, float] = DELAY_S) -> None:
        """Wait for a time that depends on the seed and the request, never on the order of arrival."""
        await asyncio.sleep(seeded(self.seed, request.url.path, request.url.query).uniform(*between))

    async def reply(self, request: Request, content: object, status: int = 200) -> JSONResponse:
        """`content` as JSON, after the seeded pause."""
        await self.pause(request)
        return JSONResponse(json.loads(to_json(content)), status, {"Cache-Control": "no-store"})

    @staticmethod
    async def posted(request: Request) -> dict[str, Any]:
        """The request's JSON object. Any other body reads as empty, and so fails the route's validation."""
        try:
            body = await request.json()
        except ValueError:
            return {}
        return body if isinstance(body, dict) else {}


class SiteTask:
    """The `Task` of a `Site`."""

    seeded = True
    exclusive = False
    needs_network = False
    can_pass_untouched = False

    def __init__(self, site: type[Site]) -> None:
        self.site = site
        self.name = site.name
        self.description = site.description

    def fingerprint(self) -> str:
        site = self.site(0)
        checks = [check.name for check in site.check(Outcome(""))]
        return digest([site.data, self._prompt(), checks])

    @contextmanager
    def setup(self, seed: int | None) -> Iterator[Instance]:
        site = self.site(seed or 0)
        folder = site.folder()
        routes = [*site.routes(), Mount("/shared", _files(HERE / "static"))]
        if (folder / "static").is_dir():
            routes.append(Mount("/static", _files(folder / "static")))
        with serve(Starlette(routes=routes)) as server:
            start_url = server.origin + site.start_path
            given = json.loads(to_json({"start_url": start_url, **site.given()}))
            prompt = jinja2.Template(self._prompt(), undefined=jinja2.StrictUndefined)
            yield Instance(
                prompt=prompt.render(given).strip(),
                start_url=start_url,
                check=site.check,
                data_hash=digest(site.data),
                files=site.files(),
                solutions=load_solutions(folder / "solutions", given),
                origin=server.origin,
                wait_idle=server.wait_idle,
                bypassed_browser=server.bypassed_browser,
            )

    def _prompt(self) -> str:
        return (self.site.folder() / "prompt.md").read_text(encoding="utf-8")


def _files(folder: Path) -> StaticFiles:
    # In the editable install that `make` sets up, each file is a link into the checkout.
    return StaticFiles(directory=folder, follow_symlink=True)


@cache
def _pages(folder: Path) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader([folder / "templates", HERE])
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters.update(day="{0:%B} {0.day}, {0.year}".format, dollars="${:,}".format)
    return pages


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return sorted(value) if isinstance(value, set | frozenset) else str(value)


def to_json(value: object) -> str:
    return json.dumps(value, default=_plain)


def digest(value: object) -> str:
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:16]
