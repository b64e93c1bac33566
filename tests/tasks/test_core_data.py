"""On every seed a core task has one answer, and each of its traps leads to another."""

from dataclasses import replace
from math import inf
from statistics import fmean

from bimode.tasks import answers
from bimode.tasks.core.flight.data import make_trip
from bimode.tasks.core.flight.site import PAGE_SIZE as FLIGHTS_A_PAGE
from bimode.tasks.core.job_application.data import make_board
from bimode.tasks.core.mortgage.data import make_market, monthly_costs, monthly_payment
from bimode.tasks.core.timeline.data import compact, make_feed, top_five

SEEDS = range(300)


def test_a_feed_has_one_ranking_and_every_careless_reading_changes_it():
    rankings = set()
    for feed in map(make_feed, SEEDS):
        week, top = feed.week(), top_five(feed.week())
        rankings.add(tuple(post.id for post in top))
        assert len(feed.posts) >= 100
        assert len({post.views for post in sorted(week, key=lambda post: post.views)[-6:]}) == 6
        assert max(feed.posts, key=lambda post: post.views).kind == "pinned"
        for kind in ("repost", "reply"):
            others = [post for post in feed.posts if post.kind == kind and post.at.date() >= feed.first_day]
            assert top_five(week + others) != top
        day_before = [post for post in feed.posts if (feed.first_day - post.at.date()).days == 1]
        assert top_five(week + [post for post in day_before if post.kind == "original"]) != top
        assert week[-1] in top
        assert all(post.at.date() <= feed.today for post in feed.posts)
    assert len(rankings) == len(SEEDS)


def test_a_feeds_figures_follow_from_the_page_and_round_one_way():
    for feed in map(make_feed, SEEDS):
        top = top_five(feed.week())
        counts = [count for post in top for count in (post.views, post.likes, post.replies, post.reposts)]
        assert [answers.number(compact(count)) for count in counts] == counts
        average = fmean(post.rate for post in top)
        assert round(average, 2) == round(fmean(round(post.rate, 2) for post in top), 2)
        for figure in (average, *(post.rate for post in top)):
            assert round(figure - 1e-4, 2) == round(figure + 1e-4, 2)


def test_a_board_has_one_wanted_job_below_twins_that_each_differ_in_one_way():
    for board in map(make_board, SEEDS):
        wanted = board.wanted()
        assert len({job.id for job in board.jobs}) == len(board.jobs) >= 60
        differences = {
            (
                job.team != wanted.team,
                job.location != wanted.location,
                job.kind != wanted.kind,
                not board.is_open(job),
            )
            for job in board.jobs[: board.jobs.index(wanted)]
            if job.title == wanted.title
        }
        assert sum(sum(each) == 1 for each in differences) == 4
        assert all(job.posted < job.closes for job in board.jobs)


def test_a_market_has_one_first_home_and_missing_any_step_changes_the_payment():
    for market in map(make_market, SEEDS):
        search = market.search
        first, second, *_ = search.among(market.homes)
        assert first.price != second.price
        slips = ({"city": ""}, {"kind": ""}, {"min_price": 0, "max_price": inf}, {"order": "Recommended"})
        wrong = [market.sponsored, *(replace(search, **slip).among(market.homes)[0] for slip in slips)]
        assert monthly_payment(first) not in [monthly_payment(first, 10), *map(monthly_payment, wrong)]


def test_the_calculator_agrees_with_paying_a_loan_off_month_by_month():
    home = make_market(1).wanted()
    payment = monthly_costs(home, 20)["Principal and interest"]

    def left(each_month):
        balance = home.price * 0.8
        for _ in range(360):
            balance += balance * home.interest_percent / 1200 - each_month
        return balance

    assert left(payment + 0.5) <= 0 <= left(payment - 0.5)


def test_a_trip_has_one_cheapest_fare_past_the_first_page_and_cheaper_ones_that_do_not_count():
    for trip in map(make_trip, SEEDS):
        price = trip.wanted().cheapest()[0]
        own = [flight for flight in trip.flights if flight.airline == trip.airline]
        fares = [fare for flight in own if not flight.via for fare in flight.fares.values() if fare]
        assert sum(fare <= price for fare in fares) == 1
        assert any(flight.cheapest()[0] < price for flight in own)
        assert trip.flights.index(trip.wanted()) >= FLIGHTS_A_PAGE
        assert trip.day.month != trip.today.month
        assert any(flight.cheapest()[0] < price for flight in trip.flights if not flight.via)
