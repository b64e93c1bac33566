"""Read and write the run folder, and redact secrets before they reach it."""
