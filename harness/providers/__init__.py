"""Reach a model, and measure each request to it: its usage, its price and how its reply ended."""
