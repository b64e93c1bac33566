"""Load a slow, paged ledger, then answer questions that come one at a time."""
