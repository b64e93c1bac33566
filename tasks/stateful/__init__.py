"""Two tasks on which a REPL may win: data that is slow to load, and a trail read step by step."""

from bimode.tasks.site import SiteTask
from bimode.tasks.stateful.incident.site import IncidentSite
from bimode.tasks.stateful.ledger.site import LedgerSite

TASKS = (SiteTask(LedgerSite), SiteTask(IncidentSite))
