"""An editor's jobs in the real Wagtail admin, on a small site of ours whose content comes from the seed."""

from importlib.util import find_spec

from bimode.base.errors import how_to_install
from bimode.tasks.task import SuiteError

if not (find_spec("wagtail") and find_spec("time_machine")):
    raise SuiteError(f"This needs the wagtail extra. {how_to_install('wagtail')}")

from bimode.tasks.wagtail.announce import Announce
from bimode.tasks.wagtail.festival import Festival
from bimode.tasks.wagtail.overbooked import Overbooked
from bimode.tasks.wagtail.relocate import Relocate
from bimode.tasks.wagtail.reprice import Reprice
from bimode.tasks.wagtail.revert import Revert
from bimode.tasks.wagtail.task import WagtailTask

TASKS = tuple(map(WagtailTask, (Reprice, Announce, Revert, Overbooked, Relocate, Festival)))
