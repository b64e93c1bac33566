import requests


def verify(server_url):
    return requests.get(f"{server_url}/api/state").json()["lamps"]["cellar"], "There is no such lamp."
