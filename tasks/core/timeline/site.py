"""Murmur, a social network: a profile with a virtualised feed, and the checks of its ranking."""

from statistics import fmean

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bimode.tasks import answers
from bimode.tasks.core.timeline.data import TOPICS, Feed, Post, compact, handle, make_feed, top_five
from bimode.tasks.site import Site, find
from bimode.tasks.task import Check, Outcome

PAGE_SIZE = 12

_POSTS = ("posts", "top_posts", "top_five")
_NO_POSTS = "no JSON with a list of posts, or several that differ"


class Timeline(Site):
    name = "timeline"
    description = "Rank an account's original posts of the last seven days in a virtualised feed"
    data: Feed

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.data = make_feed(seed)
        self.served: set[str] = set()

    def given(self) -> dict[str, str]:
        return {"account": handle(self.data.account)}

    def routes(self) -> list[Route]:
        return [
            Route("/", self.profile),
            Route("/post/{id}", self.profile),
            Route("/api/feed", self.feed),
            Route("/api/post/{id}", self.single),
        ]

    async def profile(self, request: Request) -> Response:
        post = self._find(request) if request.path_params else None
        return self.render("profile.html", handle=handle(self.data.account), post=post, topics=TOPICS[:5])

    async def feed(self, request: Request) -> Response:
        cursor = request.query_params.get("cursor", "")
        start = 0
        if cursor:
            ids = [post.id for post in self.data.posts]
            if cursor not in ids:
                return await self.reply(request, {"error": "Pass the `next` of a page as the cursor."}, 400)
            start = ids.index(cursor) + 1
        posts = self.data.posts[start : start + PAGE_SIZE]
        self.served.update(post.id for post in posts)
        following = posts[-1].id if start + PAGE_SIZE < len(self.data.posts) else None
        return await self.reply(request, {"posts": [_shown(post) for post in posts], "next": following})

    async def single(self, request: Request) -> Response:
        return await self.reply(request, {"posts": [_shown(self._find(request))], "next": None})

    def _find(self, request: Request) -> Post:
        return find(self.data.posts, request)

    def check(self, outcome: Outcome) -> list[Check]:
        week = self.data.week()
        top = top_five(week)
        average = round(fmean(post.rate for post in top), 2)
        answer = answers.read_json(outcome.answer, *_POSTS)
        listed = answers.field(answer, *_POSTS)
        rows = listed if isinstance(listed, list) else []
        ids = [_post_id(answers.field(row, "id", "post_id", "url")) for row in rows]
        by_id = dict(zip(ids, rows, strict=True))
        unseen = sum(post.id not in self.served for post in week)
        rates = {post.id: round(post.rate, 2) for post in top}
        return [
            Check("read the whole week", not unseen, f"{unseen} of its {len(week)} posts were never loaded"),
            Check("top five in order", ids == list(rates), f"expected {list(rates)}, got {ids or _NO_POSTS}"),
            Check(
                "views",
                all(answers.close(answers.field(by_id.get(post.id), "views"), post.views) for post in top),
                f"expected {[post.views for post in top]}",
            ),
            Check(
                "engagement rates",
                all(
                    answers.close(answers.field(by_id.get(post_id), "engagement_rate", "rate"), rate)
                    for post_id, rate in rates.items()
                ),
                f"expected {list(rates.values())}",
            ),
            Check(
                "average rate",
                answers.close(answers.field(answer, "average_engagement_rate", "average"), average),
                f"expected {average}",
            ),
        ]


def _post_id(value: object) -> str:
    """An id may be given as a number, as text or as the post's address."""
    return answers.squash(str(value).rstrip("/").rpartition("/")[2])


def _shown(post: Post) -> dict[str, object]:
    counts = {name: compact(getattr(post, name)) for name in ("replies", "reposts", "likes", "views")}
    return {
        "id": post.id,
        "kind": post.kind,
        "author": post.author,
        "handle": handle(post.author),
        "replying_to": post.replying_to,
        "text": post.text,
        "at": f"{post.at.isoformat()}Z",
        "when": f"{post.at:%b} {post.at.day}, {post.at:%Y, %H:%M}",
        **counts,
    }
