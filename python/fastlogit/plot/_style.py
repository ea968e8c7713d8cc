"""What the plots share: axes, colours, and labels that stay text."""

from collections.abc import Sequence
from typing import Any

# Okabe and Ito's (2008) colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
_MARKERS = "os^DvPX"
_DASHES = ("-", "--", "-.", ":")
COLOURS = len(_COLOURS)
GREY = "#666666"


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def marker(number: int) -> str:
    return _MARKERS[number % len(_MARKERS)]


def dashes(number: int) -> str:
    return _DASHES[number % len(_DASHES)]


def text(name: object, longest: int = 40) -> str:
    """A user's name, shortened in the middle, with nothing that matplotlib would read as maths."""
    plain = " ".join(str(name).split())
    if len(plain) > longest:
        plain = f"{plain[: longest // 2]}…{plain[1 - longest // 2 :]}"
    return plain.replace("$", r"\$")


def axes(ax: Any, height: float = 4.5) -> Any:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(7.5, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(
    ax: Any, handles: Sequence[Any], labels: Sequence[str], outside: bool = False, **options: Any
) -> None:
    if outside:
        options.update(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    drawn = ax.legend(handles, ["."] * len(handles), fontsize="small", **options)
    # Set afterwards, as matplotlib may drop an entry whose label starts with an underscore.
    for entry, label in zip(drawn.get_texts(), labels, strict=True):
        entry.set_text(label)
