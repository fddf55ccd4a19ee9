"""The figure of the Groups page. Import this module only to render it: matplotlib is slow to import."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annotation.agreement.groups.assignment import MIN_GROUP_SIZE
from annotation.agreement.intervals import Estimate
from annotation.reports.cells import IntervalCell
from annotation.workflow.statistics.groups import GroupAnalysis
from modeling.results.drawing import ThemeColours

MAX_PANEL_COUNT = 3
_MAX_NAME_LENGTH = 36


def plot_group_offsets(figure: Figure, data: tuple[GroupAnalysis, str], colours: ThemeColours) -> None:
    """Plot each group's offset from the others. `data` is the analysis and the dimension."""
    analysis, dimension = data
    groups = [group for group in analysis.get_statistics(dimension) if group["annotators"] >= MIN_GROUP_SIZE]
    figure.set_figheight(1.1 + 0.4 * max(len(groups), 2))
    if not groups:
        figure.text(0.5, 0.5, f"No group has {MIN_GROUP_SIZE} or more annotators.", ha="center")
        return
    keys = analysis.rank_value_keys(dimension)[:MAX_PANEL_COUNT]
    panels = figure.subplots(1, len(keys), sharex=True, sharey=True, squeeze=False)[0]
    is_share = analysis.scale is None
    extents = []
    for axes, key in zip(panels, keys, strict=True):
        extents.append(_plot_offsets(axes, [group["offsets"][key] for group in groups], is_share, colours))
        if is_share:
            label_name = analysis.selection.guideline.format_answer((key,))[:_MAX_NAME_LENGTH]
            axes.set_title(f"Label “{label_name}”", fontsize=10)
    limit = 1.15 * max(extents) or 1
    names = [f"{group['name'][:_MAX_NAME_LENGTH]} (n = {group['annotators']:,})" for group in groups]
    panels[0].set_yticks(range(len(groups)), names)
    panels[0].set(xlim=(-limit, limit), ylim=(len(groups) - 0.5, -0.7))
    measure = "Share of the label, in percentage points," if is_share else "Rating"
    axis_title = f"{measure} minus the other annotators’ on the same items, with 95% interval"
    if analysis.selection.scope["by_model"]:
        axis_title += " (model-labelled)"
    figure.supxlabel(axis_title, fontsize=10)


def _plot_offsets(axes: Axes, offsets: list[Estimate], is_share: bool, colours: ThemeColours) -> float:
    """Return the largest absolute value plotted."""
    factor = 100 if is_share else 1
    extent = 0.0
    for position, offset in enumerate(offsets):
        if offset["value"] is None:
            continue
        value = factor * offset["value"]
        bounds = [factor * bound for bound in offset["ci95"] or [offset["value"]]]
        axes.plot(bounds, [position] * len(bounds), color=colours["accent"], linewidth=2, alpha=0.55)
        axes.plot(value, position, "o", color=colours["accent"])
        text = IntervalCell(offset, is_share=is_share, is_signed=True).value_text.replace("-", "−")
        axes.annotate(text, (value, position), (0, 6), textcoords="offset points", ha="center", fontsize=9)
        extent = max(extent, *map(abs, bounds))
    axes.axvline(0, color=colours["muted"], linestyle="--", linewidth=1, zorder=0)
    axes.tick_params(axis="y", length=0)
    return extent
