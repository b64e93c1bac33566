"""The application form's steps: what each accepts, and what the applicant should have entered."""

import re
from collections.abc import Mapping

from bimode.tasks.core.job_application.data import EXPERIENCE, HOMETOWNS, Applicant

STEPS = {
    "contact": {
        "first_name": (r".+", "Enter your first name."),
        "last_name": (r".+", "Enter your last name."),
        "email": (r"[^@\s]+@[^@\s.]+\.[^@\s]+", "Enter an email address, such as name@example.com."),
        "phone": (r"[0-9]{10}", "Enter ten digits, with no spaces or punctuation."),
    },
    "experience": {
        "cv": (r"(?i).+\.pdf", "Attach your CV as a PDF."),
        "city": ("|".join(HOMETOWNS), "Choose a city from the suggestions."),
        "experience": ("|".join(EXPERIENCE), "Choose your years of experience."),
    },
    "eligibility": {
        "sponsorship": ("Yes|No", "Answer this question."),
        "consent": ("on", "Agree to the privacy notice to continue."),
    },
}
"""By step and field: the pattern of a valid value, and the message for any other."""


def errors_in(step: str, values: Mapping[str, str]) -> dict[str, str]:
    rules = STEPS[step].items()
    return {name: message for name, (valid, message) in rules if not re.fullmatch(valid, values[name])}


def expected_entries(applicant: Applicant) -> dict[str, str]:
    return {
        "first_name": applicant.first_name,
        "last_name": applicant.last_name,
        "email": applicant.email,
        "phone": re.sub(r"\D", "", applicant.phone),
        "city": applicant.city,
        "experience": next(band for band, (_, most) in EXPERIENCE.items() if applicant.years <= most),
        "sponsorship": "Yes" if applicant.needs_sponsorship else "No",
    }
