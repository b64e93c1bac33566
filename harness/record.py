"""The records that a run folder stores: one `Manifest`, and an `Episode` for each episode."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from .metrics import METRICS

FORMAT = 1
LARGEST = 10**15
"""The upper limit for a stored count, cost or time. It keeps sums of them finite."""

Source = Literal["live", "replayed", "scripted", "imported"]
Status = Literal["done", "limit", "error"]
ErrorKind = Literal[
    "provider", "task-setup", "runtime", "agent-start", "judge", "worker-lost", "interrupted", "cost-cap"
]
"""The failures that are not the agent's fault. Such episodes are rerun and counted, but not scored."""

RELAYED = "relayed"
"""Episode flag: an external model gave each reply through `bimode episode`."""
OWN_TOOLS = "own-tools"
"""Episode flag: the agent reached the browser through its own tools, not through bimode's."""
UNJUDGED = "unjudged"
"""Episode flag: the task has rubrics, and at least one of them has not been graded."""
REFUSED = "refused-calls"
"""Episode flag: the runtime refused code because it came through another front end than the arm's."""
NO_ROUNDS = "no-rounds"
"""Episode flag: the agent ran no browser code."""
OTHER_BROWSER = "other-browser"
"""Episode flag: the agent used neither bimode's tools nor its browser, so its actions were not seen."""
BYPASSED = "bypassed-browser"
"""Episode flag: a request reached the site without a browser's headers."""
READ_SOLUTIONS = "read-solutions"
"""Episode flag, only in runs from before the sandbox: the agent read the task's source or solutions."""
NO_SANDBOX = "no-sandbox"
"""Episode flag: the episode was played with `--no-sandbox`."""
DIRECT_STATE = "direct-state"
"""Episode flag: the agent's code refers to the application's internal state, bypassing its pages."""
NoAnswer = Literal["refusal", "content-filter", "empty-reply"]
"""The episode flags that say why a model gave no answer."""


class Key(NamedTuple):
    """Identifies one episode within a run. `player` is empty unless the run has several players."""

    task: str
    seed: int | None
    repeat: int
    arm: str
    player: str = ""

    @property
    def label(self) -> str:
        """The episode's name in messages, such as `flight seed 2 heredoc`."""
        parts = [self.task]
        if self.seed is not None:
            parts.append(f"seed {self.seed}")
        if self.repeat > 1:
            parts.append(f"repeat {self.repeat}")
        parts.append(self.arm)
        if self.player:
            parts.append(f"({self.player})")
        return " ".join(filter(None, parts))


Count = Annotated[int, Field(ge=0, le=LARGEST)]
Ordinal = Annotated[int, Field(gt=-(2**63), lt=2**63)]


class Finite(BaseModel):
    """A model that rejects `Infinity` and `NaN`, which Python's JSON parser accepts."""

    model_config = ConfigDict(allow_inf_nan=False)


class Round(Finite):
    """One piece of code that the runtime executed, as its journal recorded it."""

    code: str
    language: str = "python"
    """`python`, `javascript`, or `command` for a command line."""
    front_end: str = "heredoc"
    space: str = "default"
    status: str = "ok"
    """`ok`, `error`, `timeout`, `interrupted` or `crashed`."""
    at_s: float | None = None
    """When the round began, in seconds after the brief."""
    exec_s: float | None = None
    call: int | None = None
    """The index of the tool call during which the round began."""


class Call(Finite):
    """One tool call, and the text that the agent got back."""

    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    output: str = ""
    images: list[str] = Field(default_factory=list)
    """The `id` of each image that came with the output."""
    said: str = ""
    """What the model wrote before the call, where that can be seen."""
    control: bool = False
    """True if the call only started, polled, interrupted or ended a REPL."""
    malformed: bool = False
    is_error: bool = False
    """True if an MCP server, or an imported log, marked the result as an error."""
    own: bool = False
    """True if the tool belongs to the agent program, so that the call is known only from the model's traffic.
    """
    timer: bool = False
    """True if the tool waits for a fixed time, even when the code has finished earlier."""
    think_s: float | None = None
    """The seconds between the end of the previous call, or the brief, and this call."""
    at_s: float | None = None
    """When the call began, in seconds after the brief."""
    duration_s: float | None = None
    request: int | None = None
    """The index of the model request whose reply asked for this call."""

    @property
    def output_for_model(self) -> str:
        """The output, marked if it is an error, since most APIs have no field for that."""
        if self.is_error:
            return f"[the tool reported an error]\n{self.output}"
        return self.output


class AskedCall(BaseModel):
    """A tool call as an external model wrote it."""

    model_config = ConfigDict(extra="forbid")

    tool: str
    arguments: dict[str, Any] | str = Field(default_factory=dict)


class Turn(Finite):
    """One reply of an external model, as it gave it. A replay serves it to the program again."""

    model_config = ConfigDict(extra="forbid")

    said: str = ""
    calls: list[AskedCall] = Field(default_factory=list)
    has_tools: bool = True
    """False if this answered a side request, such as one for a title, which offers no tools."""
    think_s: float | None = None


class Image(BaseModel):
    """An image that a tool call showed to the agent. It is stored once, however often it was shown."""

    id: str
    media_type: Literal["image/png", "image/jpeg"]
    width: int
    height: int
    data: str
    """The file's content, in base64."""


class Usage(Finite):
    """One request to a model. Input includes cache reads and writes; output includes reasoning."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_1h_tokens: Count | None = None
    """The part of `cache_write_tokens` that is cached for an hour, at a higher price."""
    web_searches: Count | None = None
    model: str | None = None
    """The model that answered."""
    asked_for: str | None = None
    """The model that the request named."""
    tier: str | None = None
    """The provider's tier of service, such as `priority` or `flex`."""
    cost_usd: float | None = None
    failed: bool = False
    """True if the request failed, but the provider still reported usage. It then counts toward cost only."""
    size_bytes: Count | None = None
    """The size of the request's body."""
    at_s: float | None = None
    """When the request was sent, in seconds after the brief."""
    duration_s: float | None = None


class TokenSplit(BaseModel):
    """Where an episode's tokens went. Always estimated from the transcript, whatever `token_source` is."""

    brief: int
    code: int
    tool_output: int
    resent: int


class CheckResult(BaseModel):
    name: str
    passed: bool
    detail: str = ""
    judged_by: str | None = None
    """For a rubric, the model that graded it."""


class Ungraded(BaseModel):
    """The rubrics that still need a judge.

    With these, an episode can be graded without being played again.
    """

    task: str
    rubrics: list[dict[str, str]]
    """Each rubric has a `name`, a `requirement` and a `verification`."""
    reason: str = ""
    """Why the judge has not graded them."""


class Page(BaseModel):
    """A tab as the agent left it."""

    url: str
    title: str = ""
    text: str = ""


class Divergence(BaseModel):
    """A call whose output in a replay is not what the model saw, at the first line that differs."""

    call: int
    recorded: str
    replayed: str


class Episode(Finite):
    """One attempt by one agent at one task, seed and repeat, in one arm.

    An unknown value is None, never 0.
    """

    format: int = FORMAT
    task: str
    seed: Ordinal | None = None
    repeat: Ordinal = 1
    arm: str
    player: str = ""
    replay_of: Ordinal | None = None
    """In a replay, the repeat of the recording that it plays. Copies of one recording share it."""
    agent: str
    model: str | None = None
    source: Source
    flags: list[str] = Field(default_factory=list)
    status: Status = "done"
    error_kind: ErrorKind | None = None
    reason: str = ""
    """Which budget ran out, what the error was, or why the agent crashed or gave no answer."""

    success: int | None = None
    score: float | None = None
    rounds: int | None = None
    tool_calls: int | None = None
    control_calls: int | None = None
    model_calls: int | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    tokens: int | None = None
    token_source: Literal["provider", "estimated"] | None = None
    cost_usd: float | None = None
    time_s: float | None = None
    model_s: float | None = None
    exec_s: float | None = None
    wait_s: float | None = None
    overhead_s: float | None = None
    tool_s: float | None = None
    request_bytes: int | None = None

    started: str | None = None
    """When the episode began, as ISO 8601 in UTC."""
    node: str | None = None
    load: float | None = None
    """The share of the machine's CPU time that was in use during the episode, from 0 to 1."""
    data_hash: str = ""
    log_id: str | None = None
    """In an import, the id that the agent gave its log."""
    brief: str = ""
    calls: list[Call] = Field(default_factory=list)
    images: list[Image] = Field(default_factory=list)
    journal: list[Round] = Field(default_factory=list)
    requests: list[Usage] = Field(default_factory=list)
    turns: list[Turn] = Field(default_factory=list)
    token_split: TokenSplit | None = None
    answer: str | None = None
    checks: list[CheckResult] = Field(default_factory=list)
    ungraded: Ungraded | None = None
    judge_cost_usd: float | None = None
    divergences: list[Divergence] = Field(default_factory=list)
    pages: list[Page] = Field(default_factory=list)
    screenshot: str | None = None
    """The current tab at the end, as a base64 JPEG."""

    @field_validator(*METRICS)
    @classmethod
    def _in_range(cls, value: float | None, info: ValidationInfo) -> float | None:
        most = 1 if METRICS[info.field_name or ""].unit == "rate" else LARGEST
        # A time that is a difference of two others may round to just under zero.
        if value is not None and not -1e-3 <= value <= most:
            raise ValueError(f"must be from 0 to {most:g}")
        return value

    @property
    def round_unit(self) -> str | None:
        """Whether a round here is one `command` or a whole `program`. The two cannot be compared."""
        if not self.journal:
            return None
        return "command" if all(each.language == "command" for each in self.journal) else "program"

    @property
    def key(self) -> Key:
        return Key(self.task, self.seed, self.repeat, self.arm, self.player)

    def row(self) -> dict[str, Any]:
        """Return the episode's row of episodes.csv."""
        return {column: getattr(self, column) for column in COLUMNS} | {"flags": " ".join(self.flags)}


IDENTITY = ("task", "seed", "repeat", "arm", "agent", "model", "source", "flags", "status")
_METRIC_COLUMNS = tuple(name for name in Episode.model_fields if name in (*METRICS, "token_source"))
COLUMNS = (*IDENTITY, *_METRIC_COLUMNS, "player", "replay_of", "round_unit")
"""The columns of episodes.csv."""

Event = dict[str, Any]
"""An update to some of an episode's fields. A list is appended to the field; any other value replaces it."""


def from_events(events: Iterable[Event]) -> Episode:
    """Build an episode's record by applying its events in order."""
    fields: dict[str, Any] = {}
    for event in events:
        for name, value in event.items():
            if isinstance(value, list):
                fields.setdefault(name, []).extend(value)
            else:
                fields[name] = value
    return Episode.model_validate(fields | {"flags": list(dict.fromkeys(fields.get("flags", ())))})


class Manifest(BaseModel):
    """The experiment that a run set out to play, and the versions that it used."""

    format: int = FORMAT
    created: str
    """When the run began, as ISO 8601 in UTC."""
    config: dict[str, Any] = Field(default_factory=dict)
    """The experiment as resolved. The analysis reads `baseline` and `primary_metric` from it."""
    versions: dict[str, str] = Field(default_factory=dict)
    briefs: dict[str, str] = Field(default_factory=dict)
    """A hash of each arm's brief."""
    tasks: dict[str, str] = Field(default_factory=dict)
    """Each task's fingerprint."""
    files: dict[str, str] = Field(default_factory=dict)
    """A hash of each file that an agent's command names, such as its prompt."""
    plan: list[Key] = Field(default_factory=list)
    """The schedule: every episode, in order of play. Empty if episodes are imported or added one by one."""
    left_out: list[str] = Field(default_factory=list)
    """Tasks that were not scheduled, because they pass as soon as their start page is opened."""
    unmet_needs: dict[str, str] = Field(default_factory=dict)
    """Tasks that were not scheduled, each with what it needs and was not given, such as a login."""
    confounded: list[str] = Field(default_factory=list)
    """Arms that differ from the others in more than the mode: another product, model or agent."""
    gate: dict[str, Any] | None = None
    """The settings of `bimode gate`, if it started this run."""
    commit: str | None = None
    """The commit of the working directory's git repository, with `-dirty` if a tracked file had changed."""
    jobs: int = 1
    cores: int | None = None
