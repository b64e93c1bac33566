"""From episodes to a table, and from the table to estimates, findings and plans."""
