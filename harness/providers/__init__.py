"""Ask a model, and price a request."""
