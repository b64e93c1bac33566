"""Play one episode: its clock, tools, browser, counts and grade."""
