"""A booking on its way to payment, and the rules for its passenger."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime

from bimode.tasks.core.flight.data import PROTECTION_CENTS, Flight, Passenger


@dataclass
class Booking:
    id: str
    flight: Flight
    fare: str
    round_trip: bool
    protection: bool | None = None
    """None until the offer has been answered."""
    passenger: Passenger | None = None
    paid: bool = False

    @property
    def step(self) -> str:
        if self.protection is None:
            return "extras"
        if self.passenger is None:
            return "passenger"
        return "paid" if self.paid else "payment"

    def charges(self) -> dict[str, int]:
        """In cents, by name. Taxes appear only at the last step, as on many real sites."""
        legs = 2 if self.round_trip else 1
        charges = {f"{self.fare} fare": legs * 100 * (self.flight.fares[self.fare] or 0)}
        if self.protection:
            charges["Trip protection"] = PROTECTION_CENTS
        if self.passenger:
            charges["Taxes and fees"] = legs * self.flight.taxes_cents(self.fare)
        return charges


def read_passenger(form: Mapping[str, object], today: date) -> Passenger | dict[str, str]:
    """The passenger that `form` describes, or a message for each field that is wrong."""
    first, last, born, email = (
        str(form.get(name, "")).strip() for name in ("first_name", "last_name", "born", "email")
    )
    try:
        birthday = datetime.strptime(born, "%m/%d/%Y").date()
    except ValueError:
        birthday = today
    rules = (
        ("first_name", first, "Enter the first name."),
        ("last_name", last, "Enter the last name."),
        ("born", birthday < today, "Enter a past date as MM/DD/YYYY."),
        ("email", re.fullmatch(r"[^@\s]+@[^@\s]+", email), "Enter an email address."),
    )
    errors = {name: message for name, valid, message in rules if not valid}
    return errors or Passenger(first, last, birthday, email)
