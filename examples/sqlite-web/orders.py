"""`create` makes an episode's database. `shipped ID` passes if that order alone has changed, to shipped."""

import os
import sqlite3
import sys
from pathlib import Path

ORDERS = [
    (1041, "Alder Books", "paid", 129.25),
    (1042, "Birch Cafe", "refunded", 59.9),
    (1043, "Birch Cafe", "paid", 84.5),
    (1044, "Cedar Gym", "shipped", 310.75),
    (1045, "Birch Cafe", "unpaid", 22.4),
]

with sqlite3.connect(Path(os.environ["BIMODE_APP_DIR"], "shop.db")) as database:
    if sys.argv[1] == "create":
        database.execute(
            "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, status TEXT, total REAL)"
        )
        database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?)", ORDERS)
    else:
        wanted = {(*row[:2], "shipped", row[3]) if row[0] == int(sys.argv[2]) else row for row in ORDERS}
        found = set(database.execute("SELECT * FROM orders"))
        if found != wanted:
            sys.exit(f"wanted {sorted(wanted - found)}, found {sorted(found - wanted)}")
