"""A trip to book and the flights of any route and day, made from a seed."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from bimode.tasks.site import seeded

ORIGIN, DESTINATION = "JFK", "MIA"
AIRPORTS = {
    "EWR": "New York, Newark Liberty (EWR)",
    "LGA": "New York, LaGuardia (LGA)",
    ORIGIN: "New York, John F. Kennedy (JFK)",
    "FLL": "Miami area, Fort Lauderdale (FLL)",
    DESTINATION: "Miami International (MIA)",
    "BOS": "Boston, Logan (BOS)",
    "MCO": "Orlando International (MCO)",
    "ORD": "Chicago, O'Hare (ORD)",
}
AIRLINES = {"Bluecrest Air": "BQ", "Bluecoast Airways": "BZ", "Sunmere Air": "SQ", "Sunspire Airlines": "SZ"}
BOOKING_DAYS = 180
PROTECTION_CENTS = 2_900


@dataclass(frozen=True)
class Flight:
    id: str
    airline: str
    origin: str
    destination: str
    leaves: datetime
    minutes: int
    via: str | None
    fares: dict[str, int | None]
    """Whole dollars before taxes, by name. None is sold out."""

    def cheapest(self) -> tuple[int, str]:
        return min((price, name) for name, price in self.fares.items() if price is not None)

    def taxes_cents(self, fare: str) -> int:
        return (self.fares[fare] or 0) * 8 + (3_110 if self.via else 2_030)

    def total_cents(self, fare: str) -> int:
        return (self.fares[fare] or 0) * 100 + self.taxes_cents(fare)


@dataclass(frozen=True)
class Passenger:
    first_name: str
    last_name: str
    born: date
    email: str


@dataclass(frozen=True)
class Trip:
    today: date
    day: date
    airline: str
    passenger: Passenger
    flights: list[Flight]

    def wanted(self) -> Flight:
        nonstops = (flight for flight in self.flights if flight.airline == self.airline and not flight.via)
        return min(nonstops, key=Flight.cheapest)


def make_trip(seed: int) -> Trip:
    rng = seeded("flight", seed)
    today = date(2026, 2, 1) + timedelta(days=rng.randrange(200))
    # Far enough ahead that the date picker has to turn its page.
    day = today + timedelta(days=rng.randint(35, 85))
    flights = schedule(seed, ORIGIN, DESTINATION, day)
    # Never the airline with the cheapest nonstop of all, so that ignoring the airline goes wrong.
    cheapest = min((flight for flight in flights if not flight.via), key=Flight.cheapest)
    airline = rng.choice([name for name in AIRLINES if name != cheapest.airline])
    born = date(rng.randint(1960, 2000), rng.randint(1, 12), rng.randint(13, 28))
    passenger = Passenger("Casey", "Sample", born, f"casey.sample{rng.randint(10, 99)}@example.com")
    return Trip(today, day, airline, passenger, flights)


def schedule(seed: int, origin: str, destination: str, day: date) -> list[Flight]:
    """A day's flights by departure. Every airline has the same traps, so none stands out as the named one."""
    rng = seeded("flight", seed, origin, destination, day)
    numbers = iter(rng.sample(range(100, 2_900), 60))
    lowest = rng.sample(range(118, 170), len(AIRLINES))

    def flight(airline: str, basic: int, stops: bool = False, earliest_hour: int = 6) -> Flight:
        main = basic + rng.randint(35, 60)
        return Flight(
            id=f"{AIRLINES[airline]} {next(numbers)}",
            airline=airline,
            origin=origin,
            destination=destination,
            leaves=datetime.combine(day, time(rng.randint(earliest_hour, 21), rng.randrange(0, 60, 5))),
            minutes=rng.randint(290, 420) if stops else rng.randint(180, 205),
            via=rng.choice(("ATL", "CLT", "IAD")) if stops else None,
            fares={"Basic": basic, "Main": main, "Flex": main + rng.randint(70, 120)},
        )

    flights = []
    for airline, low in zip(AIRLINES, lowest, strict=True):
        best = flight(airline, low, earliest_hour=15)
        if rng.random() < 0.5:
            # The cheapest seat is then not in the cheapest column.
            best = replace(best, fares={**best.fares, "Basic": None, "Main": low})
        sold_out = flight(airline, low + rng.randint(2, 20))
        flights += [best, replace(sold_out, fares={**sold_out.fares, "Basic": None})]
        flights += [flight(airline, low + extra) for extra in rng.sample(range(4, 130), 6)]
        flights += [flight(airline, low - saving, stops=True) for saving in rng.sample(range(15, 70), 3)]
    return sorted(flights, key=lambda each: each.leaves)
