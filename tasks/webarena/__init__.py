"""WebArena-Infinity: the applications, tasks and verifiers in a user's checkout of it."""

from bimode.tasks.webarena.checkout import load_checkout

__all__ = ["load_checkout"]
