"""Let an agent that bimode does not start play an episode, one shell command a tool call."""
