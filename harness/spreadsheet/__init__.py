"""Read a table of episodes from JSON or from any spreadsheet program's CSV, and format one as CSV."""
