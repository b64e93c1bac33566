"""What a suite file may say, and the message for each way of getting it wrong."""

import re
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from bimode.base.document import Document
from bimode.base.validation import first_problem

CHECK_KINDS = ("answer", "answer_contains", "answer_matches", "number", "url", "text", "command", "rubric")


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Fill it in or remove it")
    return text


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return pattern


def _task_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,79}", name):
        raise ValueError(f"{name!r} must be 1 to 80 letters, digits, dots, dashes or underscores")
    return name


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        # The text is left out, since it may be the secret itself.
        raise ValueError("must be the name of an environment variable, not its value")
    return name


def _site_path(path: str) -> str:
    if not re.fullmatch(r"/[!-~]*", path):
        raise ValueError("must be a path on the application, such as /health, with no spaces")
    return path


def _beside_suite(path: Path, info: ValidationInfo) -> Path:
    assert isinstance(info.context, Path)
    return info.context / path.expanduser()


def _file(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}. Paths start at the suite file's folder")
    return path


def _folder(path: Path) -> Path:
    if not path.is_dir():
        raise ValueError(f"there is no folder {path}. Paths start at the suite file's folder")
    return path


Text = Annotated[str, AfterValidator(_filled)]
Regex = Annotated[Text, AfterValidator(_regex)]
LocalPath = Annotated[Path, AfterValidator(_beside_suite)]
_ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class CheckSpec(_Table):
    name: Text | None = None
    answer: Text | None = None
    answer_contains: Text | None = None
    answer_matches: Regex | None = None
    number: float | None = None
    tolerance: float = Field(0, ge=0)
    url: Text | None = None
    text: Text | None = None
    command: Text | None = None
    rubric: Text | None = None
    verification: str = ""

    @property
    def kind(self) -> str:
        return next(kind for kind in CHECK_KINDS if getattr(self, kind) is not None)

    @property
    def needs_an_answer(self) -> bool:
        """Whether an agent that says nothing is sure not to pass it."""
        if self.answer_matches is not None:
            return not re.search(self.answer_matches, "")
        return self.kind in ("answer", "answer_contains", "number", "rubric")

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in CHECK_KINDS) != 1:
            raise ValueError(f"a check needs exactly one of {', '.join(CHECK_KINDS)}")
        for option, kind in (("tolerance", "number"), ("verification", "rubric")):
            if option in self.model_fields_set and self.kind != kind:
                raise ValueError(f"{option} belongs to a {kind} check")
        return self


class BasicAuth(_Table):
    username: Text
    password_env: Annotated[str, AfterValidator(_variable)]


class AppSpec(_Table):
    start: Text
    ready: Annotated[str, AfterValidator(_site_path)] = "/"
    login: Text | None = None


class TaskSpec(_Table):
    name: Annotated[str, AfterValidator(_task_name)]
    description: str = ""
    prompt: Text
    start_url: Text
    serve: Annotated[LocalPath, AfterValidator(_folder)] | None = None
    app: AppSpec | None = None
    files: Annotated[list[Annotated[LocalPath, AfterValidator(_file)]], _ONE_OR_MORE] = []
    checks: list[CheckSpec] = Field(min_length=1)
    setup: Annotated[list[Text], _ONE_OR_MORE] = []
    teardown: Annotated[list[Text], _ONE_OR_MORE] = []
    command_timeout: float = Field(120, gt=0)
    element_timeout: float | None = Field(None, ge=0.1, le=600)
    login: LocalPath | None = None
    basic_auth: BasicAuth | None = None
    ignore_https_errors: bool = False
    secrets: Annotated[list[Annotated[str, AfterValidator(_variable)]], _ONE_OR_MORE] = []
    seeded: bool = False
    exclusive: bool = False
    needs_network: bool | None = None
    solution: Annotated[list[Text], _ONE_OR_MORE] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        url, own_site = urlsplit(self.start_url), "serve" if self.serve else "app" if self.app else None
        if self.serve and self.app:
            raise ValueError("serve and app each give the task its site. Remove one")
        if self.app and self.app.login and self.login:
            raise ValueError("login and app.login each log in. Remove one")
        if own_site and not self.start_url.startswith("/"):
            raise ValueError(f"with {own_site}, start_url is a path on that site, such as /index.html")
        if not own_site and (url.scheme not in ("http", "https") or not url.hostname):
            raise ValueError(f"start_url {self.start_url!r} must start with http:// or https:// and a host")
        if not self.seeded and "{seed}" in self.prompt + self.start_url:
            raise ValueError("{seed} is used, so set seeded to true")
        for what, names in (
            ("files", [file.name for file in self.files]),
            ("checks", [check.name for check in self.checks if check.name]),
        ):
            if len(set(names)) < len(names):
                raise ValueError(f"two {what} have the same name. Rename one")
        return self


class _SuiteSpec(_Table):
    defaults: dict[str, Any] = {}
    tasks: list[dict[str, Any]] = Field(min_length=1)


def read_specs(path: Path) -> list[TaskSpec]:
    """The file's tasks, with its defaults filled in."""
    document = Document(path)
    try:
        suite = _SuiteSpec.model_validate(document.data or {})
    except ValidationError as error:
        raise document.error(*first_problem(error, _SuiteSpec)) from None
    specs: dict[str, TaskSpec] = {}
    for index, own in enumerate(suite.tasks):
        try:
            spec = TaskSpec.model_validate(suite.defaults | own, context=path.absolute().parent)
        except ValidationError as error:
            keys, cause = first_problem(error, TaskSpec)
            inherited = keys and keys[0] not in own and keys[0] in suite.defaults
            raise document.error(
                ("defaults", *keys) if inherited else ("tasks", index, *keys), cause
            ) from None
        if spec.name in specs:
            raise document.error(("tasks", index, "name"), f"{spec.name!r} is used twice. Rename one.")
        specs[spec.name] = spec
    return list(specs.values())
