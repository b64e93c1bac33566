"""Two tasks on which a REPL may win: data that is slow to load, and a trail read step by step."""

from ..site import SiteTask
from .incident.site import IncidentSite
from .ledger.site import LedgerSite

TASKS = (SiteTask(LedgerSite), SiteTask(IncidentSite))
