"""Renders every figure in one style, for pages and for papers."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ThemeColours = dict[str, str]
FigureData = TypeVar("FigureData")

FIGURE_FORMATS = ("svg", "pdf")
# These match the stylesheet's custom properties.
THEMES: dict[str, ThemeColours] = {
    "light": {"ink": "#1b1c22", "muted": "#5f6270", "line": "#e3e3e9", "accent": "#4f4fcb", "blue": "#0072b2"},
    "dark": {"ink": "#ececf1", "muted": "#a0a3b1", "line": "#2c2e37", "accent": "#a5a8ff", "blue": "#56b4e9"},
}
# matplotlib's rcParams are global.
_matplotlib_lock = Lock()


class FigureLinkArea(NamedTuple):
    """A rectangle of a figure that links to an item listing."""

    title: str
    query: str
    # The left, top, width and height, in percent of the figure.
    box: list[float]


@dataclass(frozen=True)
class FigureDefinition(Generic[FigureData]):
    title: str
    plot_figure: Callable[["Figure", FigureData, ThemeColours], None]
    build_link_areas: Callable[[FigureData], list[FigureLinkArea]] = lambda data: []


def get_palette(colours: ThemeColours) -> list[str]:
    """Return the category colours, in the stylesheet's order."""
    return ["#e69f00", colours["blue"], "#cc79a7", "#009e73", "#d55e00", "#8c8f9b"]


def render_figure(
    plot_figure: Callable[["Figure", FigureData, ThemeColours], None], data: FigureData, file_format: str, theme: str
) -> bytes:
    # matplotlib is slow to import, and few requests need it.
    import matplotlib
    from matplotlib.figure import Figure

    colours = THEMES[theme]
    style: Any = {
        **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], colours["ink"]),
        **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color", "grid.color"], colours["line"]),
        **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
        # Labels and names are user input, and must not be parsed as mathtext.
        "text.parse_math": False,
        "font.size": 10,
        "axes.axisbelow": True,
        "svg.fonttype": "none",
        "svg.hashsalt": "dissensus",
        "pdf.fonttype": 42,
    }
    # Omit the timestamp, so that the output is reproducible.
    metadata = {"Date" if file_format == "svg" else "CreationDate": None}
    buffer = io.BytesIO()
    with _matplotlib_lock, matplotlib.rc_context(style), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = Figure(figsize=(9, 3.4), layout="constrained")
        plot_figure(figure, data, colours)
        figure.savefig(buffer, format=file_format, transparent=True, metadata=metadata)
    return buffer.getvalue()
