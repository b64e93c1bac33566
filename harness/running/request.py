"""What a user asks of `bimode run`, in an experiment file or in flags. Whatever was not said is None."""

import os
import shlex
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from bimode.modes.products import PRODUCTS
from bimode.modes.registry import MODES
from bimode.tasks import SuiteError
from bimode.tasks.declared.document import Document

from ..analysis.metrics import LABELS
from ..arms import find_arm
from ..config import ArmSettings, Budget, Experiment, Judge, Price, ProductSettings, Settings, parse_seeds
from ..errors import UsageError

MAX_JOBS = 1024
SUITE_SUFFIXES = (".toml", ".yaml", ".yml", ".json")
_BUNDLED_ARMS = [*MODES, *PRODUCTS]
_BOTH_SPELLINGS = (
    "To play bundled arms beside your own, drop `arms = [...]` and give each an empty table: [arms.heredoc]."
)


def _split_names(value: object) -> object:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError('must be a list of names, such as ["a", "b"]')
    if not (kept := list(dict.fromkeys(name.strip() for name in names if name.strip()))):
        raise ValueError("names nothing. Give at least one name, or leave it out")
    return kept


def _read_seeds(value: object) -> tuple[int, ...]:
    try:
        return parse_seeds(",".join(map(str, value)) if isinstance(value, list) else str(value))
    except UsageError as error:
        raise ValueError(str(error).removesuffix(".")) from error


Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]


class PlayerRequest(Settings):
    agent: str | None = None
    model: str | None = None
    base_url: str | None = None
    command: str | None = None
    options: dict[str, Any] | None = None


class Request(PlayerRequest):
    suite: str | None = None
    level: str | None = None
    tasks: Names | None = None
    arms: Names | None = None
    own_arms: dict[str, ArmSettings] | None = None
    seeds: Annotated[tuple[int, ...], BeforeValidator(_read_seeds)] | None = None
    repeats: int | None = Field(default=None, gt=0)
    order_seed: int | None = None
    players: dict[str, PlayerRequest] | None = None
    recordings: str | None = Field(default=None, alias="from")
    budget: Budget | None = None
    prices: dict[str, Price] | None = None
    judge: Judge | None = None
    baseline: str | None = None
    primary_metric: str | None = None
    jobs: int | None = Field(default=None, gt=0, le=MAX_JOBS)
    max_cost: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    ray: str | None = None
    out: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _judge_by_name(cls, data: dict[str, Any]) -> dict[str, Any]:
        return data | {"judge": {"model": data["judge"]}} if isinstance(data.get("judge"), str) else data

    def anchored(self, folder: Path) -> Self:
        """With its paths starting at `folder`."""
        paths = {"recordings": self.recordings, "out": self.out}
        if self.suite and self.suite.lower().endswith(SUITE_SUFFIXES):
            paths["suite"] = self.suite
        found = {
            key: str((folder / Path(path).expanduser()).resolve()) for key, path in paths.items() if path
        }
        return self.model_copy(update=found)


_TABLES: dict[str, type[Settings]] = {
    "own_arms": ArmSettings,
    "players": PlayerRequest,
    "budget": Budget,
    "prices": Price,
    "judge": Judge,
}


def _first_fault(error: ValidationError) -> tuple[list[str | int], str]:
    """The place and the cause. A misspelt key comes first, since it also makes the right one missing."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = list(fault["loc"])
    if fault["type"] == "extra_forbidden":
        table = ProductSettings if len(place) > 3 else _TABLES[str(place[0])] if len(place) > 1 else Request
        known = [field.alias or name for name, field in table.model_fields.items() if name != "own_arms"]
        close = get_close_matches(str(place[-1]).lower(), known, 1)
        if close:
            cause = f"unknown key. Did you mean {close[0]}?"
        elif place[-1] in Request.model_fields:
            cause = "this key belongs at the top of the file, above the first [table]."
        else:
            cause = f"unknown key. Choose from {', '.join(known)}."
    elif fault["type"] in ("dict_type", "model_type"):
        cause = "must be a table" + (", such as [players.NAME]." if place[0] == "players" else ".")
    else:
        cause = "this key is required." if fault["type"] == "missing" else f"{fault['msg']}."
    return ["arms" if key == "own_arms" else key for key in place], cause.removeprefix("Value error, ")


def read_flags(flags: dict[str, Any]) -> Request:
    """`flags` has the experiment file's keys, with None for each flag that was not given."""
    try:
        given = {key: value for key, value in flags.items() if value is not None}
        return Request.model_validate(given).anchored(Path.cwd())
    except ValidationError as error:
        place, cause = _first_fault(error)
        raise UsageError(f"--{'-'.join(map(str, place)).replace('_', '-')}: {cause}") from error


def read_file(path: Path) -> Request:
    if path.suffix.lower() != ".toml":
        hint = "A run folder goes after --out or --from" if path.is_dir() else "A suite goes after --suite"
        raise UsageError(f"{path} is not an experiment file, whose name ends in .toml. {hint}.")
    try:
        document = Document(path)
    except SuiteError as error:
        if "('arms'," in str(error):
            raise UsageError(f"{error} {_BOTH_SPELLINGS}") from error
        raise
    data = dict(document.data)
    groups = [data[key] for key in ("arms", "players") if isinstance(data.get(key), dict)]
    for table in (data, *(table for group in groups for table in group.values())):
        if isinstance(table, dict):
            _anchor_programs(table, path.parent)
    if "own_arms" in data:
        raise document.error(["own_arms"], "unknown key. Write each arm as an [arms.NAME] table.")
    if isinstance(data.get("tasks"), list) and any(isinstance(task, dict) for task in data["tasks"]):
        raise document.error(["tasks"], f"this is a suite file. Run it with --suite {path}.")
    if isinstance(data.get("arms"), dict):
        data |= _arms_from_tables(document)
    try:
        request = Request.model_validate(data)
    except ValidationError as error:
        raise document.error(*_first_fault(error)) from error
    _check_names(request, document)
    return request.anchored(path.parent)


def _anchor_programs(table: dict[str, Any], folder: Path) -> None:
    """A word of a command, or a product's file, is taken for a path if it is found beside the file."""

    def anchored(word: str) -> str:
        is_path = ("/" in word or Path(word).suffix) and os.path.exists(folder / word)
        return os.path.abspath(folder / word) if is_path else word

    if isinstance(command := table.get("command"), str):
        with suppress(ValueError):  # The agent says what is wrong with its command.
            words = shlex.split(command)
            if (found := [anchored(word) for word in words]) != words:
                table["command"] = shlex.join(found)
    if isinstance(product := table.get("product"), dict):
        for key in ("executable", "manual"):
            if isinstance(product.get(key), str):
                product[key] = anchored(product[key])


def _arms_from_tables(document: Document) -> dict[str, Any]:
    tables = document.data["arms"]
    own = {name: table for name, table in tables.items() if table != {} or name not in _BUNDLED_ARMS}
    names = list(tables)
    if len(own) == len(tables):  # Else they would have nothing to be compared with.
        parents = [table.get("parent") for table in own.values() if isinstance(table, dict)]
        names = [*(parent for parent in parents if parent in _BUNDLED_ARMS), *names]
    return {"arms": names, "own_arms": own}


def _check_names(request: Request, document: Document) -> None:
    own = request.own_arms or {}
    for name in own:
        try:
            find_arm(name, Experiment(own_arms=own))
        except UsageError as error:
            raise document.error(["arms", name], str(error)) from error
    for name in request.arms or ():
        if name not in own and name.lower() not in _BUNDLED_ARMS:
            raise document.error(
                ["arms"], f"there is no arm {name!r}. Choose from {', '.join(_BUNDLED_ARMS)}."
            )
    if request.primary_metric not in (None, *LABELS):
        raise document.error(["primary_metric"], f"no such metric. Choose from {', '.join(LABELS)}.")
