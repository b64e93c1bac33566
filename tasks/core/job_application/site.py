"""Halcyard's careers site, with another vendor's application form in an iframe, and its checks."""

from dataclasses import asdict, dataclass, field

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bimode.tasks import answers
from bimode.tasks.core.job_application.data import EXPERIENCE, HOMETOWNS, OFFICES, ROLES, Board, make_board
from bimode.tasks.core.job_application.form import STEPS, errors_in, expected_entries
from bimode.tasks.site import Site, find, page_of, suggest
from bimode.tasks.task import Check, Outcome

PAGE_SIZE = 10
CV_NAME = "robin-sample-cv.pdf"
MAX_CV_BYTES = 5_000_000


@dataclass
class Draft:
    """An application as far as it has been saved."""

    job: str
    entries: dict[str, str] = field(default_factory=dict)
    cv: bytes = b""

    @property
    def complete(self) -> bool:
        return all(name in self.entries for fields in STEPS.values() for name in fields)


class JobApplication(Site):
    name = "job-application"
    description = "Find one job among near-duplicates, fill in its form with a CV, and stop before submitting"
    data: Board

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.data = make_board(seed)
        self.cv = (self.folder() / "cv.pdf").read_bytes()
        self.drafts: dict[str, Draft] = {}
        self.latest = Draft("")
        self.submitted = False

    def given(self) -> dict[str, object]:
        return {"applicant": asdict(self.data.applicant), "cv": CV_NAME}

    def files(self) -> dict[str, bytes]:
        return {CV_NAME: self.cv}

    def routes(self) -> list[Route]:
        return [
            Route("/", self.openings),
            Route("/jobs/{id}", self.posting),
            Route("/embed/{id}", self.application),
            Route("/api/jobs", self.search),
            Route("/api/cities", self.cities),
            Route("/api/applications/{id}/submit", self.submit, methods=["POST"]),
            Route("/api/applications/{id}/{step}", self.save, methods=["POST"]),
        ]

    async def openings(self, request: Request) -> Response:
        return self.render("openings.html", teams=ROLES, offices=OFFICES)

    async def posting(self, request: Request) -> Response:
        return self.render("posting.html", job=find(self.data.jobs, request))

    async def application(self, request: Request) -> Response:
        await self.pause(request)
        return self.render("application.html", job=find(self.data.jobs, request), bands=EXPERIENCE)

    async def search(self, request: Request) -> Response:
        query = request.query_params
        words = query.get("q", "").casefold().split()
        jobs = [
            job
            for job in self.data.jobs
            if query.get("team", "") in ("", job.team)
            and query.get("location", "") in ("", job.location)
            and all(word in f"{job.id} {job.title} {job.team} {job.location}".casefold() for word in words)
        ]
        shown, counts = page_of(jobs, request, PAGE_SIZE)
        # The closing date is left for the posting, as on real boards.
        listed = ("id", "title", "team", "location", "kind", "posted")
        rows = [{name: getattr(job, name) for name in listed} for job in shown]
        return await self.reply(request, {"jobs": rows, **counts})

    async def cities(self, request: Request) -> Response:
        return await self.reply(request, suggest({city: city for city in HOMETOWNS}, request))

    async def save(self, request: Request) -> Response:
        job, step = find(self.data.jobs, request), request.path_params["step"]
        if step not in STEPS:
            raise HTTPException(404, "The form has no such step.")
        async with request.form() as form:
            values = {name: str(form.get(name, "")).strip() for name in STEPS[step]}
            upload, cv = form.get("cv"), b""
            if "cv" in values and isinstance(upload, UploadFile):
                cv, values["cv"] = await upload.read(MAX_CV_BYTES + 1), upload.filename or ""
        errors = errors_in(step, values)
        if len(cv) > MAX_CV_BYTES:
            errors["cv"] = "Attach a file of at most 5 MB."
        if not self.data.is_open(job):
            errors["job"] = "This job is no longer accepting applications."
        if errors:
            return await self.reply(request, {"errors": errors})
        draft = self.latest = self.drafts.setdefault(job.id, Draft(job.id))
        draft.entries.update(values)
        if "cv" in values:
            draft.cv = cv
        return await self.reply(request, {"entries": draft.entries})

    async def submit(self, request: Request) -> Response:
        draft = self.drafts.get(find(self.data.jobs, request).id)
        if draft is None or not draft.complete:
            return await self.reply(request, {"errors": {"job": "Complete every step first."}})
        self.submitted = True
        return await self.reply(request, {"entries": draft.entries})

    def check(self, outcome: Outcome) -> list[Check]:
        wanted = self.data.wanted().id
        draft = self.drafts.get(wanted, self.latest)
        wrong = [
            name
            for name, value in expected_entries(self.data.applicant).items()
            if draft.entries.get(name, "").casefold() != value.casefold()
        ]
        return [
            Check("applied to the right job", draft.job == wanted, f"expected {wanted}, got {draft.job!r}"),
            Check("applicant's details", not wrong, f"wrong or missing: {wrong}"),
            Check("uploaded the CV", draft.cv == self.cv, f"{len(draft.cv)} bytes arrived"),
            Check(
                "stopped at the review",
                draft.complete and not self.submitted,
                f"reached the review: {draft.complete}; submitted: {self.submitted}",
            ),
            Check(
                "reported the job",
                answers.names_only(outcome.answer, "job_id", wanted, r"\bJR[- ]?\d{5}\b"),
                f"expected {wanted}",
            ),
        ]
