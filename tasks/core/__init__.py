"""The default suite: local replicas of the four tasks in the heredoc-against-REPL experiment."""

from ..site import SiteTask
from .flight.site import FlightBooking
from .job_application.site import JobApplication
from .mortgage.site import Mortgage
from .timeline.site import Timeline

TASKS = tuple(SiteTask(site) for site in (Timeline, JobApplication, Mortgage, FlightBooking))
