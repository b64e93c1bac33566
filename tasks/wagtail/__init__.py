"""An editor's jobs in the real Wagtail admin, on a small site of ours whose content comes from the seed."""

from importlib.util import find_spec

from ..task import SuiteError

if not (find_spec("wagtail") and find_spec("time_machine")):
    raise SuiteError("This needs the wagtail extra. In bimode's checkout, run: pip install '.[wagtail]'")

from .announce import Announce
from .festival import Festival
from .overbooked import Overbooked
from .relocate import Relocate
from .reprice import Reprice
from .revert import Revert
from .task import WagtailTask

TASKS = tuple(map(WagtailTask, (Reprice, Announce, Revert, Overbooked, Relocate, Festival)))
