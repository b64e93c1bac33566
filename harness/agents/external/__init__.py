"""A model that bimode does not call. It plays through `bimode episode`, with one shell command a turn."""
