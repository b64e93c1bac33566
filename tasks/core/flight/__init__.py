"""Book the cheapest nonstop fare of one airline, up to the payment."""
