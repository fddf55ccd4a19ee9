"""The figures of agreement statistics. To add one, write a function and list it in FIGURES.

Import this module only to render a figure: matplotlib is slow to import.
"""

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from annotation.agreement.confusions import find_confused_cells
from annotation.agreement.descriptions import STATISTIC_DESCRIPTIONS
from annotation.agreement.intervals import get_bounds
from annotation.reports.colours import get_colour_index
from annotation.reports.group_figure import plot_group_offsets
from annotation.reports.tables import sort_by_scale
from annotation.workflow.statistics import JudgmentSelection, distribution, trends
from annotation.workflow.statistics.groups import GroupAnalysis
from modeling.results.drawing import FigureDefinition, ThemeColours, get_palette, render_figure

GROUPS_FIGURE = "groups"
MAX_PLOTTED_LABELS = 40
_MAX_HORIZONTAL_TICK_LABELS = 7
_CONFUSION_COLOUR = "#b3261e"


def render_named_figure(
    name: str, selection: JudgmentSelection, file_format: str, theme: str = "light", by: str = ""
) -> bytes:
    """`name` is a key of `FIGURES`, or `GROUPS_FIGURE`, whose dimension is `by`."""
    if name == GROUPS_FIGURE:
        analysis = GroupAnalysis(selection)
        return render_figure(plot_group_offsets, (analysis, analysis.resolve_dimension(by)), file_format, theme)
    return render_figure(FIGURES[name].plot_figure, selection, file_format, theme)


def plot_trend(figure: Figure, selection: JudgmentSelection, colours: ThemeColours) -> None:
    trend = trends.compute_agreement_trend(selection)
    kappas: list[float] = []
    lower_errors, upper_errors, tick_labels = [], [], []
    people_positions = []
    y_min = 0.0
    for point in trend["points"]:
        bounds = get_bounds(trends.get_headline_estimate(point))
        if bounds is None:
            continue
        low, kappa, high = bounds
        if not point["by_model"]:
            people_positions.append(len(kappas))
        kappas.append(kappa)
        lower_errors.append(max(kappa - low, 0))
        upper_errors.append(high - kappa)
        y_min = min(y_min, low)
        tick_label = f"{point['round'][:24]}\nguideline v{point['guideline_version']}"
        tick_labels.append(f"{tick_label}\nmodel-labelled" if point["by_model"] else tick_label)

    axes = figure.subplots()
    positions = range(len(kappas))
    errors = [lower_errors, upper_errors]
    axes.errorbar(positions, kappas, errors, color=colours["accent"], fmt="o", capsize=4, linewidth=1.5)
    # The line shows the people's progress, so it skips model rounds.
    axes.plot(people_positions, [kappas[index] for index in people_positions], color=colours["accent"], alpha=0.3)
    for position, kappa in enumerate(kappas):
        text = f"{kappa:z.2f}".replace("-", "−")
        axes.annotate(text, (position, kappa), (10, -4), textcoords="offset points", fontweight="bold")
    axes.axhline(trend["target"], color=colours["muted"], linestyle="--", linewidth=1)
    axes.set_xticks(positions, tick_labels, rotation=90 if len(kappas) > _MAX_HORIZONTAL_TICK_LABELS else 0)
    y_label, _ = STATISTIC_DESCRIPTIONS[selection.summary.headline]
    if not selection.summary.scale:
        y_label += f" by {selection.level_name}"
    axes.set(xlim=(-0.5, max(len(kappas), 1) - 0.5), ylim=(y_min, 1.05), ylabel=y_label)
    axes.grid(axis="y")
    axes.annotate(f"Target {trend['target']:.2f}", (-0.5, trend["target"]), (4, 4), textcoords="offset points")


def plot_label_distribution(figure: Figure, selection: JudgmentSelection, colours: ThemeColours) -> None:
    """With categories, this is Figure 2 of Sandri et al. (2023)."""
    guideline = selection.layer.counted_guideline
    final_labels = distribution.compute_label_distribution(selection)

    def get_colour(key: str) -> str:
        index = get_colour_index(guideline, key)
        return colours["accent"] if index is None else get_palette(colours)[index]

    category_ranks = {category["key"]: rank for rank, category in enumerate(final_labels["categories"])}
    frequencies = final_labels["labels"][:MAX_PLOTTED_LABELS]
    frequencies.sort(key=lambda frequency: category_ranks.get(guideline.get_category(frequency["key"]), 0))
    frequencies = sort_by_scale(guideline, frequencies)
    label_keys = [frequency["key"] for frequency in frequencies]
    item_counts = [frequency["items"] for frequency in frequencies]

    axes = figure.subplots()
    positions = range(len(frequencies))
    bars = axes.barh(positions, item_counts, color=[get_colour(key) for key in label_keys], height=0.7)
    axes.bar_label(bars, fmt="{:,.0f}", padding=4)
    axes.set_yticks(positions, [guideline.format_answer((key,))[:40] for key in label_keys])
    axes.invert_yaxis()
    axes.locator_params(axis="x", integer=True)
    axis_title = "Items with this final label"
    if final_labels["by_model"]:
        axis_title += f" ({final_labels['by_model']:,} model-labelled)"
    axes.set_xlabel(axis_title)
    axes.margins(x=0.08, y=0.02)
    figure.set_figheight(1 + 0.27 * max(len(frequencies), 2))

    category_keys = {category.key for category in guideline.categories}
    legend_keys = [key for key in category_ranks if key in category_keys]
    if legend_keys:
        axes.legend(
            [Patch(color=get_colour(key)) for key in legend_keys],
            [guideline.format_answer((key,)) for key in legend_keys],
            loc="lower right",
        )


def plot_confusion_matrix(figure: Figure, selection: JudgmentSelection, colours: ThemeColours) -> None:
    confusion = selection.agreement_document["confusion"]
    guideline = selection.layer.counted_guideline
    names = [guideline.format_answer(tuple(key.split("|")))[:30] for key in confusion["labels"][:MAX_PLOTTED_LABELS]]
    size = len(names)
    confused_cells = find_confused_cells(confusion["labels"][:size], selection.summary.scale)
    max_off_diagonal = max([1, *(confusion["pairs"][row][column] for row, column in confused_cells)])
    axes = figure.subplots()
    for row in range(size):
        for column in range(row + 1):
            pair_count = confusion["pairs"][row][column]
            if (row, column) not in confused_cells:
                colour = colours["accent"]
                alpha = 0.2
            else:
                colour = _CONFUSION_COLOUR
                alpha = 0.04 + 0.45 * (pair_count / max_off_diagonal) ** 0.5
            x_range = [column - 0.47, column + 0.47]
            axes.fill_between(x_range, row - 0.47, row + 0.47, color=colour, alpha=alpha, linewidth=0)
            axes.text(column, row, f"{pair_count:,}" if pair_count else "", ha="center", va="center", fontsize=9)
    axes.set_xticks(range(size), names, rotation=45, ha="right")
    axes.set_yticks(range(size), names)
    axes.set(xlim=(-0.5, max(size, 1) - 0.5), ylim=(max(size, 1) - 0.5, -0.5))
    figure.set_size_inches(2.5 + 0.45 * size, 1.8 + 0.33 * size)


FIGURES: dict[str, FigureDefinition[JudgmentSelection]] = {
    "trend": FigureDefinition("Agreement from round to round", plot_trend),
    "labels": FigureDefinition("Final labels", plot_label_distribution),
    "confusion": FigureDefinition("Pairs of judgments on one item", plot_confusion_matrix),
}
