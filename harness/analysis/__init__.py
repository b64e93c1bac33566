"""From episodes to a table, and from the table to intervals, a verdict, a plan or a gate."""
