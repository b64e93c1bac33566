"""Read and write a table of episodes, as CSV or JSON, however a spreadsheet program has saved it."""
