"""Follow an outage from service to service, where only the last page read says which is next."""
