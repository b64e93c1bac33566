"""What the other packages share: reading the input of users and models, and cleaning up after a kill."""
