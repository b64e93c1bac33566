"""Define the error that the runtime raises when it cannot do what the agent's code asks."""


class ApiError(Exception):
    """The agent's code asked for something that cannot be done. The message is for the agent."""
