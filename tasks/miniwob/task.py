"""Serve one MiniWoB++ page with its episode started, and keep the first reward that it reports."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from bimode.base.errors import how_to_install
from bimode.tasks.server import serve
from bimode.tasks.site import Site
from bimode.tasks.site.solutions import STEP_MARK
from bimode.tasks.task import Check, Instance, Outcome, SuiteError

HERE = Path(__file__).parent


def find_tasks() -> list["MiniwobTask"]:
    """The package's registered pages. It is never imported, since that loads Selenium and Gymnasium."""
    spec = find_spec("miniwob")
    if spec is None or spec.origin is None:
        raise SuiteError(f"This needs the miniwob extra. {how_to_install('miniwob')}")
    package = Path(spec.origin).parent
    # The few pages that it does not register are games of timing, which mean nothing without the clock.
    registered = set(re.findall(r'"miniwob/([\w-]+)-v\d+"', _read(package / "registration.py")))
    pages = (package / "html" / "miniwob").glob("*.html")
    return [MiniwobTask(page) for page in sorted(pages, key=lambda p: p.stem) if page.stem in registered]


@dataclass(frozen=True)
class MiniwobTask:
    """The `Task` of one page."""

    page: Path

    seeded = True
    exclusive = False
    needs_network = False
    can_pass_untouched = False

    @property
    def name(self) -> str:
        return self.page.stem

    @property
    def description(self) -> str:
        title = re.search(r"<title>(.*?)</title>", _read(self.page))
        return title[1] if title else self.name

    def fingerprint(self) -> str:
        return hashlib.sha256((_read(self.page) + _read(HERE / "prompt.md")).encode()).hexdigest()[:16]

    @contextmanager
    def setup(self, seed: int | None) -> Iterator[Instance]:
        episode = _Episode(self.page, seed or 0)
        path = f"/miniwob/{self.page.name}"
        routes = [
            Route(path, episode.show),
            Route(
                "/episode.js",
                lambda request: Response(_read(HERE / "episode.js"), media_type="text/javascript"),
            ),
            Route("/reward", episode.record, methods=["POST"]),
            Mount("/", StaticFiles(directory=self.page.parents[1])),
        ]
        with serve(Starlette(routes=routes)) as server:
            start_url = server.origin + path
            yield Instance(
                prompt=_read(HERE / "prompt.md").format(start_url=start_url).strip(),
                start_url=start_url,
                check=episode.check,
                data_hash=f"{self.fingerprint()}-{episode.seed}",
                solutions=self._solutions(start_url),
                origin=server.origin,
                wait_idle=server.wait_idle,
                bypassed_browser=server.bypassed_browser,
            )

    def _solutions(self, start_url: str) -> dict[str, list[str]]:
        source = _read(HERE / "solutions" / "python.py")
        titles = [mark.removeprefix("# %%").strip() for mark in STEP_MARK.findall(source)]
        heading, *bodies = STEP_MARK.split(source)
        if self.name not in titles:
            return {}
        opening = f"await browser.open_or_reuse_tab({start_url!r}, wait=True)\n"
        return {"python": [opening, f'{heading}{bodies[titles.index(self.name)]}print("done")\n']}


class _Episode:
    def __init__(self, page: Path, seed: int) -> None:
        self.page = page
        self.seed = seed
        self.reward: float | None = None

    async def show(self, request: Request) -> Response:
        if self.reward is not None:
            return HTMLResponse(_read(HERE / "ended.html"))
        script = f'<script src="/episode.js" data-seed="{self.seed}"></script>'
        html = _read(self.page).replace("</head>", f'<link rel="icon" href="data:,">{script}</head>', 1)
        return HTMLResponse(html, headers={"Cache-Control": "no-store"})

    async def record(self, request: Request) -> Response:
        reward = (await Site.posted(request)).get("reward")
        if self.reward is None:
            # JSON turns a NaN reward into null. That too ends the episode.
            self.reward = reward if isinstance(reward, int | float) else -1
        return Response(status_code=204)

    def check(self, outcome: Outcome) -> Sequence[Check]:
        if self.reward is None:
            return [Check("reward", False, "the page's episode never ended")]
        return [Check("reward", self.reward >= 1, f"raw reward {self.reward:g}")]


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
