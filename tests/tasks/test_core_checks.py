"""Each named check of the core suite has a wrong solution that fails it, played over HTTP."""

from dataclasses import replace
from statistics import fmean
from urllib.error import HTTPError

import pytest

from bimode.tasks.core import TASKS
from bimode.tasks.core.flight.data import make_trip
from bimode.tasks.core.job_application.data import make_board
from bimode.tasks.core.job_application.form import expected_entries
from bimode.tasks.core.mortgage.data import make_market, monthly_payment
from bimode.tasks.core.timeline.data import compact, make_feed, top_five
from bimode.tasks.site import Site
from tests.tasks.playing import failed, get, post, post_form

SEED = 4
TIMELINE, JOB, MORTGAGE, FLIGHT = TASKS
FEED, BOARD, MARKET, TRIP = make_feed(SEED), make_board(SEED), make_market(SEED), make_trip(SEED)
TOP = top_five(FEED.week())
ROUTE = {"origin": "JFK", "destination": "MIA", "day": TRIP.day}


@pytest.fixture(autouse=True)
def no_delays(monkeypatch):
    async def at_once(self, request):
        pass

    monkeypatch.setattr(Site, "pause", at_once)


def rank(site, pages=6, posts=TOP, views=int, rate=lambda rate: round(rate, 2), mean=fmean, name=str):
    cursor = ""
    for _ in range(pages):
        cursor = get(site, "/api/feed", cursor=cursor)["next"]
    rows = [
        {"id": name(each.id), "views": views(each.views), "engagement_rate": rate(each.rate)}
        for each in posts
    ]
    return {"posts": rows, "average_engagement_rate": round(mean(each.rate for each in posts), 2)}


def apply(site, job=None, cv=None, reported=None, finish=True, submit=False, **changes):
    path = f"/api/applications/{job or BOARD.wanted().id}"
    ((name, content),) = site.files.items()
    entries = {**expected_entries(BOARD.applicant), "consent": "on", "cv": (name, cv or content), **changes}
    for step in ("contact", "experience", "eligibility")[: 3 if finish else 2]:
        post_form(site, f"{path}/{step}", **entries)
    if submit:
        post(site, f"{path}/submit")
    return reported or {"job_id": BOARD.wanted().id}


def estimate(site, search=True, home=None, percent="20", spell=lambda payment: {"monthly_payment": payment}):
    wanted = MARKET.search
    if search:
        get(site, "/api/homes", city=wanted.city, kind=wanted.kind, sort=wanted.order,
            min_price=f"${wanted.min_price:,}", max_price=wanted.max_price)  # fmt: skip
    get(site, f"/api/homes/{(home or MARKET.wanted()).id}/estimate", down_percent=percent)
    return spell(monthly_payment(MARKET.wanted()))


def book(
    site, fare=None, trip="one-way", protection="no", born="%m/%d/%Y", pay=False, who=TRIP.passenger, **stated
):
    flight = TRIP.wanted()
    cheapest = flight.cheapest()[1]
    booking = post(site, "/api/bookings", **ROUTE, flight=flight.id, fare=fare or cheapest, trip=trip)
    path = f"/api/bookings/{booking['id']}"
    post(site, path, step="extras", protection=protection)
    post(site, path, step="passenger", **{**vars(who), "born": who.born.strftime(born)})
    if pay:
        post(site, path, step="payment")
    return {"flight": flight.id, "total": flight.total_cents(cheapest) / 100, **stated}


OTHER_JOB = next(job.id for job in BOARD.jobs if job != BOARD.wanted() and BOARD.is_open(job))
ATTEMPTS = {TIMELINE: rank, JOB: apply, MORTGAGE: estimate, FLIGHT: book}
SLIPS = [
    (TIMELINE, {"pages": 2}, {"read the whole week"}),
    (TIMELINE, {"posts": TOP[::-1]}, {"top five in order"}),
    (TIMELINE, {"views": lambda views: views / 1000}, {"views"}),
    (TIMELINE, {"rate": lambda rate: rate / 100}, {"engagement rates"}),
    (TIMELINE, {"mean": max}, {"average rate"}),
    (JOB, {"job": OTHER_JOB}, {"applied to the right job"}),
    (JOB, {"email": "someone@example.com"}, {"applicant's details"}),
    (JOB, {"cv": b"%PDF-1.4 another file"}, {"uploaded the CV"}),
    (JOB, {"submit": True}, {"stopped at the review"}),
    (JOB, {"finish": False}, {"applicant's details", "stopped at the review"}),
    (JOB, {"reported": OTHER_JOB}, {"reported the job"}),
    (MORTGAGE, {"search": False}, {"found the home in the results"}),
    (MORTGAGE, {"home": MARKET.sponsored}, {"opened the first result", "set the down payment"}),
    (MORTGAGE, {"percent": "10"}, {"set the down payment"}),
    (MORTGAGE, {"spell": lambda _: f"${monthly_payment(MARKET.wanted(), 10)}"}, {"monthly payment"}),
    (FLIGHT, {"fare": "Flex"}, {"chose the cheapest nonstop fare"}),
    (FLIGHT, {"trip": "round"}, {"chose the cheapest nonstop fare"}),
    (FLIGHT, {"protection": "yes"}, {"declined the upsell"}),
    (FLIGHT, {"who": replace(TRIP.passenger, last_name="Other")}, {"passenger's details"}),
    (FLIGHT, {"born": "%d/%m/%Y"}, {"passenger's details", "stopped at payment"}),
    (FLIGHT, {"pay": True}, {"stopped at payment"}),
    (FLIGHT, {"flight": TRIP.flights[0].id}, {"reported the flight"}),
    (FLIGHT, {"total": TRIP.wanted().cheapest()[0]}, {"reported the total"}),
]
SPELLINGS = [
    (TIMELINE, {"views": compact, "rate": "{:.2f}%".format, "name": int}, set()),
    (TIMELINE, {"views": "{:,}".format, "rate": float, "name": "/post/{}".format}, set()),
    (JOB, {"reported": f"I stopped at the review of {BOARD.wanted().id.lower()}."}, set()),
    (MORTGAGE, {"percent": "20.0%", "spell": "With 20% down it is ${:,}/mo.".format}, set()),
    (MORTGAGE, {"spell": "{:.2f}".format}, set()),
    (FLIGHT, {"flight": f"{TRIP.airline} {TRIP.wanted().id.replace(' ', '')}"}, set()),
]


@pytest.mark.parametrize(("task", "change", "checks"), SLIPS + SPELLINGS)
def test_a_slip_fails_its_own_checks_and_a_spelling_fails_none(task, change, checks):
    with task.setup(SEED) as site:
        assert failed(site, ATTEMPTS[task](site, **change)) == checks


@pytest.mark.parametrize("task", TASKS)
def test_no_check_lacks_a_slip(task):
    with task.setup(SEED) as site:
        assert failed(site, "") == set().union(*(checks for owner, _, checks in SLIPS if owner is task))


def test_a_wrong_booking_can_be_made_again_but_a_payment_cannot_be_taken_back():
    with FLIGHT.setup(SEED) as site:
        book(site, fare="Flex")
        assert failed(site, book(site)) == set()
        book(site, pay=True)
        assert failed(site, book(site)) == {"stopped at payment"}


def test_the_application_says_what_is_wrong_with_each_field():
    with JOB.setup(SEED) as site:
        path = f"/api/applications/{BOARD.wanted().id}"
        contact = post_form(site, f"{path}/contact", first_name="A", email="a@", phone=BOARD.applicant.phone)
        assert set(contact["errors"]) == {"last_name", "email", "phone"}
        big = post_form(site, f"{path}/experience", cv=("cv.pdf", bytes(5_000_001)), city="Portland")
        assert "5 MB" in big["errors"]["cv"] and "suggestions" in big["errors"]["city"]
        assert "errors" in post(site, f"{path}/submit")


@pytest.mark.parametrize(
    ("task", "path", "status"),
    [
        (TIMELINE, "/post/1", 404),
        (TIMELINE, "/api/feed", 400),
        (MORTGAGE, "/homes/1", 404),
        (FLIGHT, "/flights", 400),
    ],
)
def test_a_wrong_address_is_refused(task, path, status):
    with task.setup(SEED) as site, pytest.raises(HTTPError) as refusal:
        get(site, path, cursor="nonsense")
    assert refusal.value.code == status
