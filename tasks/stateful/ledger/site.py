"""Tallyhouse, an accounting product: its routes, its record of the audit, and the checks."""

import re
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from bimode.tasks import answers
from bimode.tasks.site import Site
from bimode.tasks.stateful.ledger.data import PAGE_SIZE, PAGES, Entry, Ledger, make_ledger
from bimode.tasks.task import Check, Outcome

PAGE_DELAY_S = (0.45, 0.75)


class LedgerSite(Site):
    name = "ledger"
    description = "Load a slow, paged ledger and answer five questions that are revealed one at a time"
    data: Ledger

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.data = make_ledger(seed)
        self.pages_read: set[int] = set()
        self.replies: list[str] = []

    def routes(self) -> Sequence[BaseRoute]:
        return [
            Route("/", lambda request: self.render("ledger.html")),
            Route("/api/entries", self._entries),
            Route("/api/audit", self._audit),
            Route("/api/audit", self._record_reply, methods=["POST"]),
        ]

    async def _entries(self, request: Request) -> Response:
        asked = request.query_params.get("page", "1")
        if asked not in map(str, range(1, PAGES + 1)):
            return await self.reply(request, {"error": f"Pages run from 1 to {PAGES}."}, 404)
        page = int(asked)
        await self.pause(request, PAGE_DELAY_S)
        self.pages_read.add(page)
        entries = self.data.entries[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        return JSONResponse({"page": page, "pages": PAGES, "rows": [_row(entry) for entry in entries]})

    async def _audit(self, request: Request) -> Response:
        questions, done = self.data.questions, len(self.replies)
        state = {"number": done + 1, "total": len(questions), "question": questions[done].text}
        return await self.reply(request, {**state, "replies": self.replies})

    async def _record_reply(self, request: Request) -> Response:
        body = await self.posted(request)
        reply, current = str(body.get("reply", "")).strip(), len(self.replies) + 1
        # The number keeps a double click from spending the next question too.
        if body.get("number") != current or current == len(self.data.questions):
            return await self.reply(request, {"errors": {"reply": "That question takes no reply here."}}, 409)
        if not 0 < len(reply) <= 200:
            return await self.reply(request, {"errors": {"reply": "Enter 1 to 200 characters."}}, 422)
        self.replies.append(reply)
        return await self._audit(request)

    def check(self, outcome: Outcome) -> Sequence[Check]:
        *on_site, last = self.data.questions
        read = len(self.pages_read)
        checks = [Check("read-ledger", read == PAGES, f"{read} of {PAGES} pages were loaded")]
        for index, question in enumerate(on_site):
            reply = self.replies[index] if index < len(self.replies) else ""
            detail = f"expected {question.expected}, got {reply!r}"
            checks.append(Check(f"question-{index + 1}", _is_right(reply, question.expected), detail))
        right = len(self.replies) == len(on_site) and _is_right(outcome.answer, last.expected)
        return [*checks, Check("answer", right, f"expected {last.expected}, once the question was shown")]


def _is_right(reply: str, expected: str | float) -> bool:
    if isinstance(expected, str):
        return answers.squash(reply) == answers.squash(expected)
    # The site itself writes a negative amount in brackets, so that spelling is fair too.
    signed = re.sub(r"\((\$?[\d,.]+)\)", r"-\1", reply) if expected < 0 else reply
    return answers.close(answers.amount(signed, "answer"), expected)


def _row(entry: Entry) -> dict[str, str]:
    amount = f"${abs(entry.cents) / 100:,.2f}"
    return {
        "number": entry.number,
        "customer": entry.customer,
        "region": entry.region,
        "issued": f"{entry.issued:%d %b %Y}",
        "due": f"{entry.due:%d %b %Y}",
        "status": entry.status,
        "amount": f"({amount})" if entry.cents < 0 else amount,
    }
