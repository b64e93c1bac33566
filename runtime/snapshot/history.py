"""What a tab's earlier snapshots showed, for `changes=True` to compare with."""

from collections.abc import Mapping, Sequence

from .gather import Tree
from .nodes import Element, Node, by_ref

REMEMBERED_VIEWS = 8


class History:
    """A region such as `main` has a ref, by which its snapshots and the page's keep each other up to date."""

    def __init__(self) -> None:
        self._page: Tree | None = None
        self._views: dict[str, Tree] = {}

    def knows_page(self, document: float) -> bool:
        return self._page is not None and self._page.document == document

    def replace_page(self, tree: Tree) -> list[Node] | None:
        """Remember the whole page, and return it as it was. None if this is a new document."""
        before = self._page.nodes if self._page and self.knows_page(tree.document) else None
        self._page = tree
        return before

    def replace_regions(self, tree: Tree) -> list[Node] | None:
        """Put these regions into the remembered page, and return them as they were. None if it lacks one."""
        regions = regions_of(tree.nodes)
        if not (regions and self._page):
            return None
        known = by_ref(self._page.nodes)
        if not regions.keys() <= known.keys():
            return None
        self._page = self._page._replace(nodes=_with_regions(self._page.nodes, regions))
        return [known[ref] for ref in regions]

    def replace_view(self, key: str, tree: Tree) -> list[Node] | None:
        """The same for any other view, which is compared only with the last one like it."""
        before = self._views.pop(key, None)
        self._views[key] = tree
        if len(self._views) > REMEMBERED_VIEWS:
            del self._views[next(iter(self._views))]
        return before.nodes if before and before.document == tree.document else None


def regions_of(nodes: Sequence[Node]) -> dict[str, Element]:
    """The nodes by ref if every one is a region, and otherwise none."""
    regions = {n["ref"]: n for n in nodes if isinstance(n, dict) and "ref" in n and not n.get("acts")}
    return regions if len(regions) == len(nodes) else {}


def _with_regions(nodes: Sequence[Node], regions: Mapping[str, Element]) -> list[Node]:
    def replaced(node: Node) -> Node:
        if isinstance(node, str):
            return node
        if node.get("ref") in regions:
            return regions[node["ref"]]
        return node | {"children": _with_regions(node["children"], regions)} if "children" in node else node

    return [replaced(node) for node in nodes]
