"""The default suite: local replicas of the four tasks in the heredoc-against-REPL experiment."""

from ..site import SiteTask
from .timeline.site import Timeline

TASKS = (SiteTask(Timeline),)
