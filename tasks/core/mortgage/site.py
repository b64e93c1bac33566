"""Hearthly, a property portal with a payment calculator, and the checks of the search and the estimate."""

import math
from dataclasses import asdict

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bimode.tasks import answers
from bimode.tasks.core.mortgage.data import (
    CITIES,
    DEFAULT_DOWN_PERCENT,
    DOWN_PERCENT,
    KINDS,
    ORDERS,
    YEARS,
    Home,
    Market,
    Search,
    make_market,
    monthly_costs,
    monthly_payment,
)
from bimode.tasks.site import Site, find, page_of, seeded, suggest
from bimode.tasks.task import Check, Outcome

PAGE_SIZE = 8


class Mortgage(Site):
    name = "mortgage"
    description = "Filter and sort homes, open the first in a new tab, and recalculate its monthly payment"
    data: Market

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.data = make_market(seed)
        self.listed: set[str] = set()
        self.opened: set[str] = set()
        self.estimates: set[tuple[str, float]] = set()

    def given(self) -> dict[str, object]:
        return {**asdict(self.data.search), "down_percent": DOWN_PERCENT}

    def routes(self) -> list[Route]:
        return [
            Route("/", self.portal),
            Route("/homes/{id}", self.listing),
            Route("/photos/{id}.svg", self.photo),
            Route("/api/cities", self.cities),
            Route("/api/homes", self.search),
            Route("/api/homes/{id}/estimate", self.estimate),
        ]

    def _home(self, request: Request) -> Home:
        return find([*self.data.homes, self.data.sponsored], request)

    async def portal(self, request: Request) -> Response:
        return self.render("search.html", kinds=KINDS, orders=ORDERS)

    async def listing(self, request: Request) -> Response:
        home = self._home(request)
        self.opened.add(home.id)
        usual = monthly_payment(home, DEFAULT_DOWN_PERCENT)
        return self.render(
            "listing.html", home=home, years=YEARS, down_percent=DEFAULT_DOWN_PERCENT, usual_payment=usual
        )

    async def photo(self, request: Request) -> Response:
        home = self._home(request)
        drawing = self.render("photo.svg", kind=home.kind, hue=seeded(home.id).randrange(360))
        return Response(drawing.body, media_type="image/svg+xml", headers={"Cache-Control": "max-age=3600"})

    async def cities(self, request: Request) -> Response:
        return await self.reply(request, suggest({city: city for city in CITIES}, request))

    async def search(self, request: Request) -> Response:
        query = request.query_params
        order = query.get("sort", "")
        search = Search(
            city=query.get("city", ""),
            kind=query.get("kind", ""),
            min_price=answers.number(query.get("min_price")) or 0,
            max_price=answers.number(query.get("max_price")) or math.inf,
            order=order if order in ORDERS else "Recommended",
        )
        homes, counts = page_of(search.among(self.data.homes), request, PAGE_SIZE)
        self.listed.update(home.id for home in homes)
        cards = [_card(self.data.sponsored, sponsored=True), *map(_card, homes)]
        return await self.reply(request, {"homes": cards, **counts})

    async def estimate(self, request: Request) -> Response:
        home = self._home(request)
        percent = answers.number(request.query_params.get("down_percent"))
        if percent is None or not 0 <= percent <= 100:
            problem = {"down_percent": "Enter a down payment from 0% to 100% of the price."}
            return await self.reply(request, {"errors": problem})
        self.estimates.add((home.id, round(percent, 2)))
        self.opened.add(home.id)
        return await self.reply(request, {"costs": monthly_costs(home, percent)})

    def check(self, outcome: Outcome) -> list[Check]:
        home = self.data.wanted()
        payment = monthly_payment(home)
        stated = answers.amount(outcome.answer, "monthly_payment", "payment")
        return [
            Check("found the home in the results", home.id in self.listed, f"expected {home.address}"),
            Check("opened the first result", home.id in self.opened, f"expected {home.address}"),
            Check(
                "set the down payment",
                (home.id, DOWN_PERCENT) in self.estimates,
                f"expected an estimate at {DOWN_PERCENT}% for {home.address}",
            ),
            Check("monthly payment", answers.close(stated, payment), f"expected {payment}, got {stated}"),
        ]


def _card(home: Home, sponsored: bool = False) -> dict[str, object]:
    shown = ("id", "address", "city", "kind", "price", "beds", "baths", "area")
    return {name: getattr(home, name) for name in shown} | {"sponsored": sponsored}
