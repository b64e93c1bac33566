"""Remember what a tab's earlier snapshots showed, so that `changes=True` has something to compare with."""

from collections.abc import Mapping, Sequence

from .gather import Tree
from .nodes import Element, Node, by_ref

REMEMBERED_VIEWS = 8


class History:
    """Stores the last snapshot of the whole page, and the last few scoped or filtered snapshots.

    A region is a part of the page, such as `main` or a form, that has a ref but is not a control. A snapshot
    of a region is merged into the stored page by that ref, so snapshots of the region and of the page keep
    each other up to date.
    """

    def __init__(self) -> None:
        self._page: Tree | None = None
        self._views: dict[str, Tree] = {}

    def knows_page(self, document: float) -> bool:
        return self._page is not None and self._page.document == document

    def replace_page(self, tree: Tree) -> list[Node] | None:
        """Store a snapshot of the whole page. Return the previous one's nodes, or None for a new document."""
        before = self._page.nodes if self._page and self.knows_page(tree.document) else None
        self._page = tree
        return before

    def replace_regions(self, tree: Tree) -> list[Node] | None:
        """Merge a snapshot of regions into the stored page, and return the regions that it replaces.

        Nothing is merged, and the result is None, unless the stored page has every one of the regions.
        """
        regions = regions_of(tree.nodes)
        if not (regions and self._page):
            return None
        known = by_ref(self._page.nodes)
        if not regions.keys() <= known.keys():
            return None
        self._page = self._page._replace(nodes=_with_regions(self._page.nodes, regions))
        return [known[ref] for ref in regions]

    def replace_view(self, key: str, tree: Tree) -> list[Node] | None:
        """Store a scoped or filtered snapshot under `key`, and return the previous nodes with that key.

        The result is None if there is no such snapshot of the same document.
        """
        before = self._views.pop(key, None)
        self._views[key] = tree
        if len(self._views) > REMEMBERED_VIEWS:
            del self._views[next(iter(self._views))]
        return before.nodes if before and before.document == tree.document else None


def regions_of(nodes: Sequence[Node]) -> dict[str, Element]:
    """Return the nodes keyed by ref if every one of them is a region, and otherwise an empty dict."""
    regions = {}
    for node in nodes:
        if isinstance(node, dict) and "ref" in node and not node.get("acts"):
            regions[node["ref"]] = node
    return regions if len(regions) == len(nodes) else {}


def _with_regions(nodes: Sequence[Node], regions: Mapping[str, Element]) -> list[Node]:
    """Return a copy of the tree in which each of `regions` replaces the element with the same ref."""

    def replaced(node: Node) -> Node:
        if isinstance(node, str):
            return node
        if node.get("ref") in regions:
            return regions[node["ref"]]
        if "children" in node:
            return node | {"children": _with_regions(node["children"], regions)}
        return node

    return [replaced(node) for node in nodes]
