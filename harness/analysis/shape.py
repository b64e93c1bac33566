"""The shape of an episode's code, from each round's syntax tree."""

import ast
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ..record import Round

if TYPE_CHECKING:
    from tree_sitter import Parser

SHAPE_COLUMNS = ("statements", "branching", "looking", "failing", "reusing")

# Spelt without underscores or capitals, so that one list serves Python, JavaScript and commands.
_ACTIONS = frozenset(
    {"accept", "check", "click", "close", "closetab", "dblclick", "dismiss", "dispatchevent", "drag"}
    | {"draganddrop", "dragto", "fill", "goback", "goforward", "goto", "back", "forward", "hover", "open"}
    | {"inserttext", "newtab", "opentab", "openorreusetab", "post", "press", "presssequentially", "put"}
    | {"reload", "scroll", "select", "selectoption", "setchecked", "setinputfiles", "submit", "tap", "type"}
    | {"uncheck", "upload", "wheel"}
)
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


def episode_shape(journal: Sequence[Round]) -> dict[str, float]:
    """Sums over the rounds. `parsed` counts those that have a tree, and `journaled` all of them."""
    sums = dict.fromkeys((*SHAPE_COLUMNS, "parsed"), 0.0) | {"journaled": float(len(journal))}
    bound: set[str] = set()
    for entry in journal:
        sums["failing"] += entry.status != "ok"
        shape = round_shape(entry.code, entry.language)
        if shape is None:
            continue
        sums["parsed"] += 1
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
    statements, branches, acts, names = 0, False, False, _Names()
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
    return Shape(statements, branches, acts, frozenset(names.binds), frozenset(names.needs))


@cache
def _javascript_parser() -> "Parser":
    import tree_sitter_javascript
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_javascript.language()))


def _javascript(code: str) -> Shape | None:
    root = _javascript_parser().parse(code.encode(errors="replace")).root_node
    if root.has_error:
        return None
    statements, branches, acts, names = 0, False, False, _Names()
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
        target = node.child_by_field_name(_JS_BINDERS[kind]) if kind in _JS_BINDERS else None
        inherited = kind == "formal_parameters" or (binding and kind.endswith("_pattern"))
        children = [(child, inherited or child == target) for child in node.named_children]
        stack += children if kind in ("variable_declarator", "assignment_expression") else children[::-1]
    return Shape(statements, branches, acts, frozenset(names.binds), frozenset(names.needs))
