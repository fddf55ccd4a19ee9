"""The figure of a retest. Import this module only to render it: matplotlib is slow to import."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from annotation.agreement.intervals import get_bounds
from annotation.reports.retest_table import POOLED_ROW_NAME, sort_annotators
from annotation.workflow.statistics.retest import AnnotatorRetest, RetestDocument
from modeling.results.drawing import ThemeColours, get_palette

MAX_PLOTTED_ANNOTATORS = 20
MAX_NAME_LENGTH = 30
# The vertical distance of a row's two markers from its centre.
MARKER_OFFSET = 0.14


def plot_retest(figure: Figure, document: RetestDocument, colours: ThemeColours) -> None:
    """Plot a row for the pooled answers and for each person, with the two shares and their intervals."""
    annotators = sort_annotators(document)[:MAX_PLOTTED_ANNOTATORS]
    records: list[AnnotatorRetest | RetestDocument] = [document, *annotators]
    series = [
        ("With themselves", [record["with_self"] for record in records], colours["accent"], "o", -MARKER_OFFSET),
        ("With others", [record["with_others"] for record in records], get_palette(colours)[0], "s", MARKER_OFFSET),
    ]
    axes = figure.subplots()
    for title, agreements, colour, marker, offset in series:
        for row_index, agreement in enumerate(agreements):
            if bounds := get_bounds(agreement["observed_agreement"]):
                y = row_index + offset
                axes.plot([bounds.low, bounds.high], [y, y], color=colour, alpha=0.5, clip_on=False)
                axes.plot(bounds.value, y, marker, color=colour, clip_on=False, label=None if row_index else title)
    axes.set_yticks(range(len(records)), [POOLED_ROW_NAME, *(row["name"][:MAX_NAME_LENGTH] for row in annotators)])
    axes.get_yticklabels()[0].set_fontweight("bold")
    axis_title = "Share of answers that are the same, with 95% intervals"
    if len(annotators) < len(document["annotators"]):
        axis_title += f" (the {len(annotators)} least consistent of {len(document['annotators']):,} people)"
    if document["by_model"]:
        axis_title += ", model-labelled"
    axes.set(xlim=(0, 1), ylim=(len(records) - 0.5, -0.5), xlabel=axis_title)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x")
    figure.legend(loc="outside upper center", ncols=2)
    figure.set_figheight(1.2 + 0.32 * max(len(records), 3))
