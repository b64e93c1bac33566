"""The run folder, and what is kept out of it."""
