"""This package is the REPL front end, which keeps its variables from one piece of code to the next."""
