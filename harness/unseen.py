"""Stage an episode for a product, whose browser is its own and cannot be looked into."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from bimode.modes.products import ProductMode
from bimode.tasks import FinalPage, Instance, Outcome, SetupError

from .slot import Slot


def _refuse(*arguments: object) -> NoReturn:
    raise SetupError("The task's checks read the final pages, and a product's browser cannot be read.")


class _UnseenPages(tuple[FinalPage, ...]):
    """An empty list would fail the agent for what we cannot see."""

    __iter__ = __len__ = __getitem__ = _refuse


@contextmanager
def product_environment(
    mode: ProductMode, instance: Instance, slot: Slot, scratch: Path
) -> Iterator[dict[str, str]]:
    """Raises SetupError, before anything is spent, if the product could not be graded fairly."""
    if instance.storage_state:
        raise SetupError("The task starts from a saved login, which cannot be given to a product.")
    if instance.rubrics:
        _refuse()
    instance.check(Outcome("", _UnseenPages(), scratch, _refuse))
    with mode.running(slot.env, slot.fence, urlsplit(instance.origin or "").netloc) as env:
        yield env
