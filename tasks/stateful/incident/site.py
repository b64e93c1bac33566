"""Lanternwatch, an on-call product: its routes, its record of what was read, and the checks."""

from collections.abc import Sequence

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from bimode.tasks import answers
from bimode.tasks.site import Site
from bimode.tasks.stateful.incident.data import NAMES, Outage, Service, make_outage
from bimode.tasks.task import Check, Outcome


class IncidentSite(Site):
    name = "incident"
    description = "Trace an outage through six services, where each page says which to read next"
    data: Outage

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.data = make_outage(seed)
        self.read: set[tuple[str, str]] = set()

    def given(self) -> dict[str, str]:
        return {"incident": self.data.incident}

    def routes(self) -> Sequence[BaseRoute]:
        return [
            Route("/", lambda request: self.render("alerts.html")),
            Route("/services", lambda request: self.render("catalog.html")),
            Route(
                "/services/{name}", lambda request: self.render("service.html", service=self._find(request))
            ),
            Route("/api/alerts", self._alerts),
            Route("/api/services", self._catalog),
            Route("/api/services/{name}/{section}", self._section),
        ]

    def _find(self, request: Request) -> Service:
        if service := self.data.services.get(request.path_params["name"]):
            return service
        raise HTTPException(404, "No service has that name.")

    async def _alerts(self, request: Request) -> Response:
        return await self.reply(request, self.data.alerts)

    async def _catalog(self, request: Request) -> Response:
        rows = [
            {"service": service.name, "kind": service.kind, "team": service.team, "port": service.port}
            for service in self.data.services.values()
        ]
        return await self.reply(request, rows)

    async def _section(self, request: Request) -> Response:
        service, section = self._find(request), request.path_params["section"]
        rows = _rows(service, section)
        self.read.add((service.name, section))
        return await self.reply(request, rows)

    def check(self, outcome: Outcome) -> Sequence[Check]:
        trail, deploy = self.data.trail, self.data.deploy
        needed = [*((name, "notes") for name in trail), (trail[-1], "deploys")]
        unread = [f"the {section} of {name}" for name, section in needed if (name, section) not in self.read]
        named_service = answers.names_only(
            outcome.answer, "service", trail[-1], rf"\b(?:{'|'.join(NAMES)})\b"
        )
        named_deploy = answers.names_only(outcome.answer, "deploy", deploy.removeprefix("DEP-"), r"\d{5,}")
        return [
            Check("followed-trail", not unread, f"never opened {unread[0]}" if unread else ""),
            Check("service", named_service, f"expected {trail[-1]}"),
            Check("deploy", named_deploy, f"expected {deploy}"),
        ]


def _rows(service: Service, section: str) -> list[dict[str, str | None]]:
    match section:
        case "notes":
            return [
                {
                    "incident": note.incident,
                    "written": f"{note.written:%d %b %Y, %H:%M}",
                    "text": note.text,
                    "pinned": "Pinned" if note.pinned else None,
                }
                for note in service.notes
            ]
        case "dependencies":
            return [
                {
                    "service": used.name,
                    "p95": f"{used.p95_ms / 1000:.1f} s" if used.p95_ms >= 1000 else f"{used.p95_ms} ms",
                    "calls": f"{used.calls_per_minute:,}",
                    "errors": f"{used.error_percent}%",
                }
                for used in service.dependencies
            ]
        case "deploys":
            return [
                {
                    "id": deploy.id,
                    "finished": f"{deploy.finished:%d %b %Y, %H:%M}",
                    "environment": deploy.environment,
                    "result": deploy.result,
                }
                for deploy in service.deploys
            ]
    raise HTTPException(404, "A service has notes, dependencies and deploys.")
