"""Charge an episode for its model requests: enforce its budgets and the cost cap, and record the usage."""

from bimode.base.errors import BimodeError

from ..providers.account import Account, Exchange
from ..providers.conversation import Request
from .active import ActiveEpisode


class EpisodeAccount(Account):
    def __init__(self, episode: ActiveEpisode) -> None:
        self.episode = episode
        self.last_request: int | None = None
        """The index of the latest request that was answered."""

    def admit(self, request: Request, arrived: float) -> None:
        self.episode.check_budget()
        self.episode.check_cost_cap()

    def record(self, exchange: Exchange) -> None:
        episode, usage = self.episode, exchange.usage
        if usage.failed and usage.input_tokens is None:
            return
        times = {"at_s": exchange.began - episode.clock.began, "duration_s": exchange.ended - exchange.began}
        index = episode.report_request(usage.model_copy(update=times))
        if usage.failed:
            return
        self.last_request = index
        if usage.input_tokens is None and (episode.budget.tokens or episode.budget.cost_usd):
            raise BimodeError("The server reports no usage, so a budget in tokens or dollars cannot be kept.")
        if usage.cost_usd is None and (episode.budget.cost_usd or episode.has_cost_cap):
            raise BimodeError(
                f"The cost of a request to {usage.asked_for} is not known, so a limit in dollars cannot be "
                "kept. The server must report its usage, and the model needs a price under [prices]."
            )

    def leave_out(self, since: float, until: float) -> None:
        self.episode.clock.leave_out(since, until)
