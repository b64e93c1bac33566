"""Play one episode: set it up, time and record its tool calls, grade it, and compute its metrics."""
