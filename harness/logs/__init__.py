"""Import other programs' logs as episodes, and export episodes as trajectories."""
