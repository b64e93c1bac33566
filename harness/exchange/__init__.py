"""Other programs' formats: the logs that bimode reads, and the trajectories that it writes."""
