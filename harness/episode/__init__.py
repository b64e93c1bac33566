"""Play one episode: its clock, tools, browser, fence, counts and grade."""
