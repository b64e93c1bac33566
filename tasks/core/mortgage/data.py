"""Homes for sale and a search among them, made from a seed, and the cost of a mortgage."""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta

from bimode.tasks.site import seeded

CITY = "Austin, TX"
CITIES = ("Austin, MN", CITY, "Cedar Park, TX", "Round Rock, TX")
KINDS = ("Condo", "House", "Townhouse")
STREETS = (
    "Larkwhistle",
    "Pecan Hollow",
    "Bluestem",
    "Old Ferry",
    "Juniper Bend",
    "Cinder Creek",
    "Wrenfield",
)
DEFAULT_DOWN_PERCENT = 10
DOWN_PERCENT = 20
YEARS = 30


@dataclass(frozen=True)
class Home:
    id: str
    address: str
    city: str
    kind: str
    price: int
    beds: int
    baths: int
    area: int
    days_listed: int
    interest_percent: float
    yearly_tax: int
    yearly_insurance: int
    monthly_fees: int


ORDERS: dict[str, Callable[[Home], int]] = {
    "Recommended": lambda home: int(home.id),
    "Price (low to high)": lambda home: home.price,
    "Price (high to low)": lambda home: -home.price,
}


@dataclass(frozen=True)
class Search:
    """An empty city or kind matches all."""

    city: str
    kind: str
    min_price: float
    max_price: float
    order: str

    def among(self, homes: list[Home]) -> list[Home]:
        matches = (
            home
            for home in homes
            if self.city in ("", home.city)
            and self.kind in ("", home.kind)
            and self.min_price <= home.price <= self.max_price
        )
        return sorted(matches, key=ORDERS[self.order])


@dataclass(frozen=True)
class Market:
    today: date
    homes: list[Home]
    sponsored: Home
    search: Search

    def wanted(self) -> Home:
        return self.search.among(self.homes)[0]


def monthly_costs(home: Home, down_percent: float) -> dict[str, int]:
    """Each line in whole dollars, so that the lines on the page add up to its total."""
    loan = home.price * (1 - down_percent / 100)
    rate = home.interest_percent / 1200
    return {
        "Principal and interest": round(loan * rate / (1 - (1 + rate) ** (-12 * YEARS))),
        "Mortgage insurance": round(loan * 0.006 / 12) if down_percent < 20 else 0,
        "Property tax": round(home.yearly_tax / 12),
        "Home insurance": round(home.yearly_insurance / 12),
        "HOA fees": home.monthly_fees,
    }


def monthly_payment(home: Home, down_percent: float = DOWN_PERCENT) -> int:
    return sum(monthly_costs(home, down_percent).values())


def make_market(seed: int) -> Market:
    markets = (_draw(seeded("mortgage", seed, attempt)) for attempt in itertools.count())
    return next(market for market in markets if _needs_every_step(market))


def _needs_every_step(market: Market) -> bool:
    """Skipping the sort finds another home, and no other home has the wanted one's payment."""
    wanted = market.wanted()
    unsorted = replace(market.search, order="Recommended").among(market.homes)[0]
    payments = [monthly_payment(home) for home in (*market.homes, market.sponsored)]
    return unsorted != wanted and payments.count(monthly_payment(wanted)) == 1


def _draw(rng: random.Random) -> Market:
    low = rng.randrange(300_000, 500_000, 25_000)
    high = low + rng.randrange(150_000, 275_000, 25_000)
    ascending = rng.random() < 0.5
    search = Search(CITY, rng.choice(KINDS), low, high, list(ORDERS)[1 if ascending else 2])
    ids = iter(rng.sample(range(410_000, 990_000), 120))
    numbers = iter(rng.sample(range(100, 9_900), 120))

    def home(city: str, kind: str, price: int) -> Home:
        area = round(price / rng.uniform(230, 330))
        return Home(
            id=str(next(ids)),
            address=f"{next(numbers)} {rng.choice(STREETS)} {rng.choice(('Dr', 'Ln', 'Trl', 'Way'))}",
            city=city,
            kind=kind,
            price=price,
            beds=min(5, 1 + area // 650),
            baths=min(4, 1 + area // 1000),
            area=area,
            days_listed=rng.randint(2, 70),
            interest_percent=rng.randint(46, 57) / 8,
            yearly_tax=round(price * rng.uniform(0.016, 0.021)),
            yearly_insurance=rng.randrange(1_400, 3_200, 12),
            monthly_fees=rng.randrange(25, 90 if kind == "House" else 380, 5),
        )

    def inside(dollars: int) -> int:
        """A price this far inside the end of the range that the sort puts first."""
        return low + dollars if ascending else high - dollars

    # Each of these comes first if one filter is missed.
    other_kind = rng.choice([kind for kind in KINDS if kind != search.kind])
    homes = [
        home("Austin, MN", search.kind, inside(500)),
        home(CITY, other_kind, inside(1_500)),
        home(CITY, search.kind, inside(-1_500)),
    ]
    prices = [price for price in range(220_000, 900_000, 1_000) if abs(price - inside(0)) > 2_000]
    chosen = rng.sample([price for price in prices if low < price < high], 12)
    homes += [home(CITY, search.kind, price) for price in chosen]
    rest = rng.sample([price for price in prices if price not in chosen], 90)
    homes += [home(rng.choice((*CITIES, CITY)), rng.choice(KINDS), price) for price in rest]
    today = date(2026, 3, 1) + timedelta(days=rng.randrange(240))
    return Market(today, homes, home(CITY, search.kind, inside(900)), search)
