"""Following a run while it can still be saved. The three names below are public."""

from .folder import paused
from .guard import Decision, Guard

__all__ = ["Decision", "Guard", "paused"]
