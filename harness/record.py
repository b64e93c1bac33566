"""The stored records: `Episode`, the one thing that passes from running to analysing, and `Manifest`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

FORMAT = 1
LARGEST = 10**15
"""No true count, cost or time comes near it, and sums of such numbers stay finite."""

Source = Literal["live", "replayed", "scripted", "imported"]
Status = Literal["done", "limit", "error"]
ErrorKind = Literal[
    "provider", "task-setup", "runtime", "agent-start", "judge", "worker-lost", "interrupted", "cost-cap"
]
"""The closed list of failures that are not the agent's. Such episodes are rerun and counted, not scored."""

RELAYED = "relayed"
"""A flag: the model gave each reply through `bimode episode`."""
OWN_TOOLS = "own-tools"
"""A flag: the agent reached the browser through tools of its own."""
UNJUDGED = "unjudged"
"""A flag: the task has rubrics, and no judge graded them."""
REFUSED = "refused-calls"
"""A flag: the runtime refused code that came through another front end than the arm's."""
NO_ROUNDS = "no-rounds"
"""A flag: the agent ran no browser code."""
OTHER_BROWSER = "other-browser"
"""A flag: the agent used neither our tools nor our browser, so nothing that it did was seen."""
BYPASSED = "bypassed-browser"
"""A flag: a request reached the site without a browser's headers."""
READ_SOLUTIONS = "read-solutions"
"""A flag of episodes from before the sandbox: the agent looked at the task's source or solutions."""
NO_SANDBOX = "no-sandbox"
"""A flag: it was played with `--no-sandbox`."""
DIRECT_STATE = "direct-state"
"""A flag: the agent's code names the application's state, which it was to reach through the pages."""
NoAnswer = Literal["refusal", "content-filter", "empty-reply"]
"""The flags for how a model gave no answer."""


class Metric(NamedTuple):
    label: str
    unit: Literal["rate", "count", "tokens", "bytes", "usd", "seconds"]
    """A change in a rate is a difference, and any other change is relative."""
    better: Literal["lower", "higher"] = "lower"
    headline: bool = False
    """It is tested, and shown first."""


COMPARED = {
    "success": Metric("success", "rate", "higher", headline=True),
    "rounds": Metric("rounds", "count", headline=True),
    "tool_calls": Metric("tool calls", "count", headline=True),
    "tokens": Metric("tokens", "tokens", headline=True),
    "time_s": Metric("time", "seconds", headline=True),
    "cost_usd": Metric("cost", "usd", headline=True),
    "score": Metric("score", "rate", "higher"),
    "control_calls": Metric("control calls", "count"),
    "model_calls": Metric("model calls", "count"),
    "input_tokens": Metric("input tokens", "tokens"),
    "cached_tokens": Metric("cached tokens", "tokens"),
    "output_tokens": Metric("output tokens", "tokens"),
    "request_bytes": Metric("request bytes", "bytes"),
    "model_s": Metric("thinking time", "seconds"),
    "tool_s": Metric("tool time", "seconds"),
    "exec_s": Metric("executing time", "seconds"),
    "overhead_s": Metric("tool overhead", "seconds"),
    "wait_s": Metric("waiting time", "seconds"),
}
"""Every metric, by its field in `Episode`. A row here gives it a column, a comparison and a report's row."""


class Key(NamedTuple):
    """Which episode of a run. `player` names the configured agent and model, where a run has several."""

    task: str
    seed: int | None
    repeat: int
    arm: str
    player: str = ""

    @property
    def label(self) -> str:
        seed = "" if self.seed is None else f"seed {self.seed}"
        repeat = f"repeat {self.repeat}" if self.repeat > 1 else ""
        return " ".join(filter(None, (self.task, seed, repeat, self.arm, self.player and f"({self.player})")))


Count = Annotated[int, Field(ge=0, le=LARGEST)]
Ordinal = Annotated[int, Field(gt=-(2**63), lt=2**63)]


class Finite(BaseModel):
    """Python's JSON reader lets `Infinity` and `NaN` through."""

    model_config = ConfigDict(allow_inf_nan=False)


class Round(Finite):
    """One submission to the executor, from the runtime's journal."""

    code: str
    language: str = "python"
    """`python`, `javascript`, or `command` for a command line."""
    front_end: str = "heredoc"
    space: str = "default"
    status: str = "ok"
    """`ok`, `error`, `timeout`, `interrupted` or `crashed`."""
    at_s: float | None = None
    """When it began, in seconds after the brief."""
    exec_s: float | None = None
    call: int | None = None
    """The index of the tool call during which it began."""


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
    """It only started, polled, interrupted or ended a REPL."""
    malformed: bool = False
    is_error: bool = False
    """An MCP server, or the log that it was read from, marked its result so."""
    own: bool = False
    """Its tool is the agent program's own, so the call is known from the model's traffic alone."""
    timer: bool = False
    """Its tool waits out a timer, even if the code has finished."""
    think_s: float | None = None
    """From the end of the previous call, or from the brief, to this one."""
    at_s: float | None = None
    """When it began, in seconds after the brief."""
    duration_s: float | None = None
    request: int | None = None
    """The index of the model request that asked for it."""

    @property
    def told(self) -> str:
        """The output for a model. Most APIs have no other way to say that it is an error."""
        return "[the tool reported an error]\n" * self.is_error + self.output


class AskedCall(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: str
    arguments: dict[str, Any] | str = Field(default_factory=dict)


class Turn(Finite):
    """One reply of an external model, as it gave it. A replay serves it to the program again."""

    model_config = ConfigDict(extra="forbid")

    said: str = ""
    calls: list[AskedCall] = Field(default_factory=list)
    has_tools: bool = True
    """The request offered tools, as a side request does not."""
    think_s: float | None = None


class Image(BaseModel):
    """One that a call showed to the agent. It is stored once, however often it was shown."""

    id: str
    media_type: Literal["image/png", "image/jpeg"]
    width: int
    height: int
    data: str
    """In base64."""


class Usage(Finite):
    """One request to a model. Input includes cache reads and writes; output includes reasoning."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_1h_tokens: Count | None = None
    """Those of the writes that are kept for an hour, at a higher price."""
    web_searches: Count | None = None
    model: str | None = None
    """The one that answered."""
    asked_for: str | None = None
    """The model that the request named."""
    tier: str | None = None
    """The provider's tier of service, such as `priority` or `flex`."""
    cost_usd: float | None = None
    failed: bool = False
    """The provider broke it off, and billed it. It counts toward cost and nothing else."""
    size_bytes: Count | None = None
    """Of its body."""
    at_s: float | None = None
    """When it was sent, in seconds after the brief."""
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
    """The model that graded it, if it is a rubric."""


class Ungraded(BaseModel):
    """What a judge still needs, so that an episode can be graded without being played again."""

    task: str
    rubrics: list[dict[str, str]]
    """Each with its `name`, `requirement` and `verification`."""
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
    """One agent on one task, seed, repeat and arm. What is unknown is None, never 0."""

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
    """Which budget ran out, or what the error was."""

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
    """ISO 8601, UTC."""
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

    @field_validator(*COMPARED)
    @classmethod
    def _in_range(cls, value: float | None, info: ValidationInfo) -> float | None:
        most = 1 if COMPARED[info.field_name or ""].unit == "rate" else LARGEST
        # A time that is a difference of two others may round to just under zero.
        if value is not None and not -1e-3 <= value <= most:
            raise ValueError(f"must be from 0 to {most:g}")
        return value

    @property
    def round_unit(self) -> str | None:
        """What one of its rounds is. Counts of two different units do not compare."""
        if not self.journal:
            return None
        return "command" if all(each.language == "command" for each in self.journal) else "program"

    @property
    def key(self) -> Key:
        return Key(self.task, self.seed, self.repeat, self.arm, self.player)

    def row(self) -> dict[str, Any]:
        """Its line of episodes.csv."""
        return {column: getattr(self, column) for column in COLUMNS} | {"flags": " ".join(self.flags)}


IDENTITY = ("task", "seed", "repeat", "arm", "agent", "model", "source", "flags", "status")
METRICS = tuple(name for name in Episode.model_fields if name in (*COMPARED, "token_source"))
COLUMNS = (*IDENTITY, *METRICS, "player", "replay_of", "round_unit")
"""The columns of episodes.csv."""

Event = dict[str, Any]
"""Some of an episode's fields, as JSON. A list adds to what came before; any other value replaces it."""


def from_events(events: Iterable[Event]) -> Episode:
    fields: dict[str, Any] = {}
    for event in events:
        for name, value in event.items():
            if isinstance(value, list):
                fields.setdefault(name, []).extend(value)
            else:
                fields[name] = value
    return Episode.model_validate(fields | {"flags": list(dict.fromkeys(fields.get("flags", ())))})


class Manifest(BaseModel):
    """What a run set out to do, and with what."""

    format: int = FORMAT
    created: str
    """ISO 8601, UTC."""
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
    """Every planned episode, in order. Empty for a folder that grows by import or relay."""
    left_out: list[str] = Field(default_factory=list)
    """Tasks that pass when their start page is only opened, and so are not in the plan."""
    confounded: list[str] = Field(default_factory=list)
    """Arms that differ from the others in more than the mode: another product, model or agent."""
    gate: dict[str, Any] | None = None
    """The rule of `bimode gate`. In its run, whatever differs between the arms is the thing under test."""
    commit: str | None = None
    """Of the git repository that it was started in, with `-dirty` if a tracked file had changed."""
    jobs: int = 1
    cores: int | None = None
