"""Send requests to a model, and measure each one: its usage, its price and how its reply ended."""
