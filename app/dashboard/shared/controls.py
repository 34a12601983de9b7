"""The control for one setting of the recipe. Its label and its help come from the field."""

from collections.abc import Callable
from typing import Any

from collapsescope.app.dashboard import widgets
from collapsescope.app.settings import OPTIONS

from .work.workspace import Workspace


def control(space: Workspace, widget: Callable[..., Any], name: str, **options: Any) -> None:
    """Emptying it brings the default back."""
    option = OPTIONS[name]
    value = getattr(getattr(space.recipe, option.group), "runs" if name == "run" else name)
    widgets.bound(
        widget,
        option.about.title,
        f"set_{name}",
        list(value) if option.repeats else value,
        lambda chosen: space.change(**{name: None if chosen == "" else chosen}),
        help=option.about.help,
        **options,
    )
