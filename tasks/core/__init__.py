"""The default suite: local replicas of the four tasks in the heredoc-against-REPL experiment."""

from bimode.tasks.core.flight.site import FlightBooking
from bimode.tasks.core.job_application.site import JobApplication
from bimode.tasks.core.mortgage.site import Mortgage
from bimode.tasks.core.timeline.site import Timeline
from bimode.tasks.site import SiteTask

TASKS = tuple(SiteTask(site) for site in (Timeline, JobApplication, Mortgage, FlightBooking))
