"""The persistent front end."""
