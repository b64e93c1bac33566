"""The shape of an episode's code, from each round's syntax tree."""

import ast
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ..record import Round

if TYPE_CHECKING:
    from tree_sitter import Parser

SHAPES = dict.fromkeys(("lines", "statements", "sleeps", "branching", "looking", "reusing"), "parsed")
SHAPES |= {"failing": "journaled", "slept": "timed_s", "slept_at_most": "timed_s"}
"""Each sum over an episode's rounds, and the sum that it is divided by."""
SHAPE_COLUMNS = tuple(dict.fromkeys((*SHAPES, *SHAPES.values())))

# Spelt without underscores or capitals, so that one list serves Python, JavaScript and commands.
_ACTIONS = frozenset(
    {"accept", "check", "click", "close", "closetab", "dblclick", "dismiss", "dispatchevent", "drag"}
    | {"draganddrop", "dragto", "fill", "goback", "goforward", "goto", "back", "forward", "hover", "open"}
    | {"inserttext", "newtab", "opentab", "openorreusetab", "post", "press", "presssequentially", "put"}
    | {"reload", "scroll", "select", "selectoption", "setchecked", "setinputfiles", "submit", "tap", "type"}
    | {"uncheck", "upload", "wheel"}
)
_SLEEPS = {"wait_for_timeout": 0.001, "waitForTimeout": 0.001, "setTimeout": 0.001, "sleep": 1}
"""The seconds in one unit of each function's argument."""
_PYTHON_BRANCHES = (ast.For, ast.AsyncFor, ast.While, ast.If, ast.IfExp, ast.Match, ast.comprehension)
_JS_BRANCHES = {f"{word}_statement" for word in ("for", "for_in", "while", "do", "if", "switch")}
_JS_ITERATORS = {"map", "filter", "forEach", "reduce", "flatMap", "some", "every"}
_JS_BINDERS = {
    "variable_declarator": "name",
    "function_declaration": "name",
    "class_declaration": "name",
    "assignment_expression": "left",
    "for_in_statement": "left",
    "arrow_function": "parameter",
}


class Shape(NamedTuple):
    statements: int
    branches: bool
    acts: bool
    binds: frozenset[str] = frozenset()
    needs: frozenset[str] = frozenset()
    """Names that it reads before it binds them."""
    sleeps: tuple[float, ...] = ()
    """The seconds of each fixed sleep, or 0 where they are not written as a number."""

    @property
    def may_sleep_longer(self) -> bool:
        """A loop may repeat a sleep, and a delay that is not a number may be any."""
        return bool(self.sleeps) and (self.branches or not all(self.sleeps))


def episode_shape(journal: Sequence[Round]) -> dict[str, float]:
    """`parsed` counts the rounds that have a tree, `timed_s` their seconds, and `journaled` all rounds."""
    sums = dict.fromkeys(SHAPE_COLUMNS, 0.0) | {"journaled": float(len(journal))}
    bound: set[str] = set()
    for entry in journal:
        sums["failing"] += entry.status != "ok"
        shape = round_shape(entry.code, entry.language)
        if shape is None:
            continue
        sums["parsed"] += 1
        sums["lines"] += sum(bool(line.strip()) for line in entry.code.split("\n"))
        sums["sleeps"] += len(shape.sleeps)
        sums["timed_s"] += entry.exec_s or 0
        sums["slept"] += (slept := min(sum(shape.sleeps), entry.exec_s or 0))
        sums["slept_at_most"] += (entry.exec_s or 0) if shape.may_sleep_longer else slept
        sums["statements"] += shape.statements
        sums["branching"] += shape.branches
        sums["looking"] += not shape.acts
        sums["reusing"] += not bound.isdisjoint(shape.needs)
        bound |= shape.binds
    return sums if journal else {}


@lru_cache(maxsize=1024)
def round_shape(code: str, language: str) -> Shape | None:
    """None if the code does not parse, or its language is unknown."""
    if language == "command":
        return Shape(1, False, any(map(_is_action, code.removeprefix("bimode-browser").split()[:1])))
    if language == "javascript":
        return _javascript(code)
    return _python(code) if language == "python" else None


def _is_action(name: str) -> bool:
    return name.replace("_", "").replace("-", "").lower() in _ACTIONS


def _number(literal: str | bytes | None) -> float:
    try:
        return max(0.0, float(literal or 0))
    except ValueError:
        return 0.0


class _Names:
    """Follows names in the order of evaluation."""

    def __init__(self) -> None:
        self.binds: set[str] = set()
        self.needs: set[str] = set()

    def see(self, name: str, binding: bool) -> None:
        if binding:
            self.binds.add(name)
        elif name not in self.binds:
            self.needs.add(name)


def _python(code: str) -> Shape | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            stack: list[ast.AST] = list(reversed(ast.parse(code).body))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    statements, branches, acts, names, sleeps = 0, False, False, _Names(), list[float]()
    while stack:
        node = stack.pop()
        # The commonest nodes come first and skip the generic walk, which is most of a large report's time.
        if isinstance(node, ast.Constant):
            continue
        if isinstance(node, ast.Name):
            names.see(node.id, isinstance(node.ctx, ast.Store))
        elif isinstance(node, ast.Attribute | ast.Await | ast.keyword):
            stack.append(node.value)
        elif isinstance(node, ast.Call):
            acts = acts or (isinstance(node.func, ast.Attribute) and _is_action(node.func.attr))
            if unit := _SLEEPS.get(getattr(node.func, "attr", None) or getattr(node.func, "id", "")):
                given = [*node.args, *(keyword.value for keyword in node.keywords)]
                sleeps.append(unit * _number(ast.unparse(given[0]) if given else ""))
            stack += (*node.keywords, *node.args, node.func)
        else:
            statements += isinstance(node, ast.stmt)
            branches = branches or isinstance(node, _PYTHON_BRANCHES)
            children = list(ast.iter_child_nodes(node))
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                names.see(node.name, True)
            elif isinstance(node, ast.alias):
                names.see((node.asname or node.name).partition(".")[0], True)
            elif isinstance(node, ast.arg):
                names.see(node.arg, True)
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                names.see(node.target.id, False)
            elif isinstance(node, ast.Assign | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
                children.reverse()
            stack += reversed(children)
    return Shape(statements, branches, acts, frozenset(names.binds), frozenset(names.needs), tuple(sleeps))


@cache
def _javascript_parser() -> "Parser":
    import tree_sitter_javascript
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_javascript.language()))


def _javascript(code: str) -> Shape | None:
    root = _javascript_parser().parse(code.encode(errors="replace")).root_node
    if root.has_error:
        return None
    statements, branches, acts, names, sleeps = 0, False, False, _Names(), list[float]()
    stack = [(root, False)]
    while stack:
        node, binding = stack.pop()
        kind = node.type
        statements += kind.endswith(("_statement", "_declaration")) and kind != "empty_statement"
        branches = branches or kind in _JS_BRANCHES or kind == "ternary_expression"
        if kind == "identifier" or kind.startswith("shorthand_property_identifier"):
            names.see((node.text or b"").decode(), binding)
        elif kind == "call_expression" and (callee := node.child_by_field_name("function")):
            member = callee.child_by_field_name("property")
            method = (member.text or b"").decode() if member else ""
            acts = acts or _is_action(method)
            branches = branches or method in _JS_ITERATORS
            # A `sleep` here is the agent's own function, whose `setTimeout` is counted.
            if (name := method or (callee.text or b"").decode()) in _SLEEPS and name != "sleep":
                last = node.named_children[-1].named_children[-1:]
                sleeps.append(_SLEEPS[name] * _number(last[0].text if last else ""))
        target = node.child_by_field_name(_JS_BINDERS[kind]) if kind in _JS_BINDERS else None
        inherited = kind == "formal_parameters" or (binding and kind.endswith("_pattern"))
        children = [(child, inherited or child == target) for child in node.named_children]
        stack += children if kind in ("variable_declarator", "assignment_expression") else children[::-1]
    return Shape(statements, branches, acts, frozenset(names.binds), frozenset(names.needs), tuple(sleeps))
