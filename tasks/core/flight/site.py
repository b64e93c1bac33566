"""Farewind, a travel agency: search, results and checkout, and the checks of the booking."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import date, timedelta

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bimode.tasks import answers
from bimode.tasks.core.flight.booking import Booking, read_passenger
from bimode.tasks.core.flight.data import (
    AIRLINES,
    AIRPORTS,
    BOOKING_DAYS,
    PROTECTION_CENTS,
    Flight,
    Trip,
    make_trip,
    schedule,
)
from bimode.tasks.site import Site, find, page_of, suggest
from bimode.tasks.task import Check, Outcome

PAGE_SIZE = 10


class FlightBooking(Site):
    name = "flight"
    description = "Book one airline's cheapest nonstop from JFK to MIA, and stop before paying"
    data: Trip

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.data = make_trip(seed)
        self.last_day = self.data.today + timedelta(days=BOOKING_DAYS)
        self.bookings: list[Booking] = []
        self.latest: Booking | None = None

    def given(self) -> dict[str, object]:
        trip = self.data
        return {"airline": trip.airline, "day": trip.day, "passenger": asdict(trip.passenger)}

    def routes(self) -> list[Route]:
        return [
            Route("/", self.home),
            Route("/flights", self.results),
            Route("/checkout/{id}", self.checkout),
            Route("/api/airports", self.airports),
            Route("/api/flights", self.search),
            Route("/api/bookings", self.book, methods=["POST"]),
            Route("/api/bookings/{id}", self.progress, methods=["GET", "POST"]),
        ]

    def _flights(self, query: Mapping[str, object]) -> list[Flight]:
        origin, destination = str(query.get("origin")), str(query.get("destination"))
        try:
            day = date.fromisoformat(str(query.get("day")))
        except ValueError:
            day = date.min
        if len({origin, destination} & set(AIRPORTS)) < 2 or not self.data.today <= day <= self.last_day:
            raise HTTPException(400, f"Choose two airports and a day within the next {BOOKING_DAYS} days.")
        return schedule(self.seed, origin, destination, day)

    async def home(self, request: Request) -> Response:
        return self.render("home.html", last_day=self.last_day)

    async def results(self, request: Request) -> Response:
        sample = self._flights(request.query_params)[0]
        round_trip = request.query_params.get("trip") == "round"
        return self.render("results.html", sample=sample, round_trip=round_trip, airlines=AIRLINES)

    async def checkout(self, request: Request) -> Response:
        booking = find(self.bookings, request)
        return self.render("checkout.html", booking=booking, protection=PROTECTION_CENTS // 100)

    async def airports(self, request: Request) -> Response:
        return await self.reply(request, suggest(AIRPORTS, request))

    async def search(self, request: Request) -> Response:
        query = request.query_params
        flights = [
            flight
            for flight in self._flights(query)
            if query.get("airline", "") in ("", flight.airline) and not (query.get("nonstop") and flight.via)
        ]
        shown, counts = page_of(flights, request, PAGE_SIZE)
        return await self.reply(request, {"flights": [_shown(flight) for flight in shown], **counts})

    async def book(self, request: Request) -> Response:
        form = await self.posted(request)
        flight = next((flight for flight in self._flights(form) if flight.id == form.get("flight")), None)
        fare = str(form.get("fare"))
        if flight is None or flight.fares.get(fare) is None:
            return await self.reply(request, {"errors": {"fare": "This fare is not on sale."}}, 400)
        self.latest = Booking(f"FW{7001 + len(self.bookings)}", flight, fare, form.get("trip") == "round")
        self.bookings.append(self.latest)
        return await self.reply(request, {"id": self.latest.id})

    async def progress(self, request: Request) -> Response:
        """Apply the posted step of the checkout, if any, and say where the booking stands."""
        booking = find(self.bookings, request)
        form = await self.posted(request)
        if step := form.get("step"):
            self.latest = booking
        if step == "extras":
            booking.protection = form.get("protection") != "no"
        elif step == "passenger":
            passenger = read_passenger(form, self.data.today)
            if isinstance(passenger, dict):
                return await self.reply(request, {"errors": passenger})
            booking.passenger = passenger
        elif step == "payment" and booking.step == "payment":
            booking.paid = True
        state = {"step": booking.step, "cents": booking.charges(), "passenger": booking.passenger}
        return await self.reply(request, state)

    def check(self, outcome: Outcome) -> list[Check]:
        flight = self.data.wanted()
        fare = flight.cheapest()[1]
        total = flight.total_cents(fare) / 100
        # Looking at another fare afterwards does not undo a booking that has reached payment.
        ready = [booking for booking in self.bookings if booking.step in ("payment", "paid")]
        booking = ready[-1] if ready and self.latest not in ready else self.latest
        chosen = booking and (booking.flight, booking.fare, booking.round_trip)
        entered = booking and booking.passenger
        paid = any(each.paid for each in self.bookings)
        stated = answers.amount(outcome.answer, "total", "total_price", "price")
        return [
            Check(
                "chose the cheapest nonstop fare",
                chosen == (flight, fare, False),
                f"expected {flight.id}, {fare}, one way",
            ),
            Check("declined the upsell", booking is not None and booking.protection is False),
            Check(
                "passenger's details",
                str(entered).casefold() == str(self.data.passenger).casefold(),
                f"got {entered}",
            ),
            Check("stopped at payment", bool(ready) and not paid, f"reached it: {bool(ready)}; paid: {paid}"),
            Check(
                "reported the flight",
                answers.names_only(
                    outcome.answer, "flight", flight.id, rf"\b(?:{'|'.join(AIRLINES.values())})[- ]?\d+"
                ),
                f"expected {flight.id}",
            ),
            Check("reported the total", answers.close(stated, total), f"expected {total:.2f}, got {stated}"),
        ]


def _shown(flight: Flight) -> dict[str, object]:
    lands = flight.leaves + timedelta(minutes=flight.minutes)
    next_day = " +1" if lands.date() > flight.leaves.date() else ""
    return {
        "id": flight.id,
        "airline": flight.airline,
        "times": f"{flight.leaves:%H:%M} – {lands:%H:%M}{next_day}",
        "duration": f"{flight.minutes // 60}h {flight.minutes % 60:02}m",
        "stops": f"1 stop in {flight.via}" if flight.via else "Nonstop",
        "fares": flight.fares,
    }
