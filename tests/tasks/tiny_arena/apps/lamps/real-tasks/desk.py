import requests


def verify(server_url):
    lamps = requests.get(f"{server_url}/api/state").json()["lamps"]
    print("A verifier may print.")
    return lamps == {"desk": True, "hall": True}, f"The lamps are {lamps}."
