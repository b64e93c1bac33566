"""Check a saved login before an episode depends on it."""

import json
from pathlib import Path

from bimode.tasks.task import SetupError


def require_saved_login(path: Path) -> Path:
    """Return `path` if it holds a storage state in Playwright's format. Otherwise raise SetupError."""
    advice = f"Save one with: playwright open --save-storage={path.name} URL"
    try:
        state = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SetupError(f"The saved login {path} cannot be read ({error}). {advice}") from error
    if not isinstance(state, dict) or not {"cookies", "origins"} & state.keys():
        raise SetupError(f"The saved login {path} has neither cookies nor origins. {advice}")
    return path
