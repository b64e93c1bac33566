"""The error for a request that cannot be met."""


class Mistake(Exception):
    """The agent's code asked for something that cannot be done. The message is for the agent."""
