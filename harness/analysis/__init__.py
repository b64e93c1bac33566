"""Load a run as a table of episodes, and compute its statistics. report/ and gate/ put them into words."""
