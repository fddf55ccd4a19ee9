"""The figures of a report. To add one, write a function and list it in FIGURES and in a recipe's `result_names`."""

from typing import TYPE_CHECKING, Any, NamedTuple

from modeling.evaluation.findings.data_map import LOW_CONFIDENCE_THRESHOLD, REGION_TITLES
from modeling.evaluation.schema import LevelScores, Report, get_summary
from modeling.evaluation.significance import MIN_ITEM_COUNT
from modeling.report import OVERALL_SLICE, get_compared_slices
from modeling.results.drawing import FigureDefinition, FigureLinkArea, ThemeColours, get_palette
from modeling.results.tables.scores import assign_setting_letters, get_reason_term, get_slice_titles

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_SUBTYPES = 30
_MAX_PANELS = 6
_MARKERS = "os^Dv"
_SMALL_SAMPLE_ALPHA = 0.35
# The left, bottom, width and height of the data map's axes, as fractions of the figure. The page overlays links on it.
_DATA_MAP_AXES_BOX = (0.07, 0.11, 0.8, 0.82)
_DISPUTED_LEVEL_COLOURS: dict[str | None, str] = {"A+": "#cc79a7", "A0": "#e69f00"}


class _PlottedMetric(NamedTuple):
    name: str
    axis_title: str
    # From a score to the unit of the axis.
    factor: int
    maximum: int | None


def _get_plotted_metric(report: Report) -> _PlottedMetric:
    if "scale_points" in report:
        return _PlottedMetric("wasserstein", "Wasserstein distance (lower is better)", 1, None)
    return _PlottedMetric("micro_f1", "Micro-F1 (%)", 100, 100)


def plot_a0_against_a_plus(figure: "Figure", report: Report, colours: ThemeColours) -> None:
    """Figure 3 of Sandri et al. (2023)."""
    axes = figure.subplots()
    metric = _get_plotted_metric(report)
    subtypes = list(report["settings"][0]["subtypes"].values())[:_MAX_SUBTYPES]
    for level, offset in (("A0", -0.2), ("A+", 0.2)):
        colour = _DISPUTED_LEVEL_COLOURS[level]
        # An empty polygon adds only a legend entry.
        axes.fill([], [], color=colour, label=level)
        for index, subtype in enumerate(subtypes):
            _plot_score_bar(axes, index + offset, subtype["levels"][level], metric, colour, colours)
    small_sample_label = f"Pale: fewer than {MIN_ITEM_COUNT} items"
    axes.fill([], [], color=colours["muted"], alpha=_SMALL_SAMPLE_ALPHA, linewidth=0, label=small_sample_label)
    axes.set_xticks(range(len(subtypes)), [subtype["name"][:30] for subtype in subtypes], rotation=30, ha="right")
    x_label = get_reason_term(report)
    if report["reasons_by_model"]:
        x_label = f"model-labelled {x_label}"
    axes.set(
        ylim=(0, metric.maximum),
        xlim=(-0.6, len(subtypes) - 0.4),
        ylabel=metric.axis_title,
        xlabel=x_label.capitalize(),
    )
    axes.grid(axis="y")
    figure.legend(loc="outside upper right", ncols=3)
    figure.set_figheight(3.8)


def _plot_score_bar(
    axes: "Axes", x: float, scores: LevelScores, metric: _PlottedMetric, colour: str, colours: ThemeColours
) -> None:
    text_y = 0.02 * metric.factor
    if not scores.get(metric.name):
        axes.text(x, text_y, "no items", ha="center", rotation=90, fontsize=8)
        return
    summary = get_summary(scores, metric.name)
    item_count = scores["items"] if metric.name == "micro_f1" else scores["soft_items"]
    alpha = _SMALL_SAMPLE_ALPHA if item_count < MIN_ITEM_COUNT else 1
    error = metric.factor * summary["std"]
    error_bar: dict[str, Any] = {"yerr": error, "ecolor": colours["ink"]} if error else {}
    axes.bar(x, metric.factor * summary["mean"], 0.38, color=colour, alpha=alpha, **error_bar)
    if not summary["mean"]:
        axes.text(x, text_y, "0", ha="center", fontsize=8)


def plot_seed_scores(figure: "Figure", report: Report, colours: ThemeColours) -> None:
    settings = report["settings"]
    metric = _get_plotted_metric(report)
    slices = get_compared_slices(settings[0])
    panels = [
        (name, title)
        for name, title in get_slice_titles(report).items()
        if name == OVERALL_SLICE or slices[name]["items"] >= MIN_ITEM_COUNT
    ]
    panels = panels[-_MAX_PANELS:]
    [axes_row] = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    for axes, (name, title) in zip(axes_row, panels, strict=True):
        for y, setting in enumerate(settings):
            summary = get_summary(get_compared_slices(setting)[name], metric.name)
            if "ci95" in summary:
                low, high = (metric.factor * bound for bound in summary["ci95"])
                axes.hlines(y, low, high, color=colours["accent"], alpha=0.25, linewidth=7)
            seed_scores = [metric.factor * score for score in summary["by_seed"]]
            axes.plot(seed_scores, [y] * len(seed_scores), "o", color=colours["accent"], alpha=0.8, markersize=4)
        axes.set_title(title[:24], fontsize=10)
        axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    letters = assign_setting_letters(report)
    tick_labels = [f"{letters[setting['name']]}. {setting['name'][:50]}" for setting in settings]
    figure.axes[0].set_yticks(range(len(settings)), tick_labels)
    figure.axes[0].set_ylim(len(settings) - 0.4, -0.6)
    x_label = f"{metric.axis_title}. A dot for each seed, on the 95% interval over items."
    if report["reasons_by_model"]:
        x_label += " Reasons are model-labelled."
    figure.supxlabel(x_label, fontsize=10)
    figure.set_figheight(1.2 + 0.3 * len(settings))


def plot_calibration(figure: "Figure", report: Report, colours: ThemeColours) -> None:
    axes = figure.subplots()
    min_confidence = 1 / (2 if report["has_sets"] else len(report["labels"]))
    diagonal = [min_confidence, 1]
    axes.plot(diagonal, diagonal, color=colours["muted"], linestyle="--", linewidth=1, label="Perfect")
    palette = get_palette(colours)
    for index, setting in enumerate(report["settings"]):
        _, confidences, vote_shares = zip(*setting["overall"]["reliability"], strict=True)
        axes.plot(
            confidences,
            vote_shares,
            color=palette[index % len(palette)],
            marker=_MARKERS[index // len(palette) % len(_MARKERS)],
            markersize=4,
            linewidth=1.2,
            label=setting["name"][:50],
        )
    axes.set(xlabel="The model’s confidence in its answer", ylabel="Share of votes for that answer")
    axes.grid()
    figure.legend(loc="outside right upper")


def plot_data_map(figure: "Figure", report: Report, colours: ThemeColours) -> None:
    data_map = report["data_map"]
    axes = figure.add_axes(_DATA_MAP_AXES_BOX)
    x_max = _compute_variability_limit(report)
    level_colours: dict[str | None, str] = {"A++": colours["blue"], **_DISPUTED_LEVEL_COLOURS, None: colours["muted"]}
    variabilities, confidences, levels = zip(*data_map["points"], strict=True)
    point_colours = [level_colours[level] for level in levels]
    axes.scatter(variabilities, confidences, s=9, c=point_colours, alpha=0.55, linewidths=0)
    for level, colour in level_colours.items():
        if level in levels:
            axes.plot([], [], "o", color=colour, markersize=5, label=level or "One vote")
    line_style: dict[str, Any] = {"color": colours["muted"], "linestyle": "--", "linewidth": 1}
    axes.axhline(LOW_CONFIDENCE_THRESHOLD, **line_style)
    axes.plot([data_map["variability_cut"]] * 2, [LOW_CONFIDENCE_THRESHOLD, 1], **line_style)
    title_anchors = {"easy": (0, 1.02, "left"), "ambiguous": (x_max, 1.02, "right"), "hard": (x_max, 0.03, "right")}
    for region, (x, y, alignment) in title_anchors.items():
        title = f" {REGION_TITLES[region]}: {data_map['regions'][region]['items']:,} "
        axes.text(x, y, title, ha=alignment, fontweight="bold", color=colours["accent"])
    x_label = "Variability"
    if len(levels) < data_map["items"]:
        x_label += f". A sample of {len(levels):,} items is drawn"
    axes.set(xlim=(0, x_max), ylim=(0, 1), xlabel=x_label, ylabel="Confidence")
    figure.legend(loc="upper right", title="Agreement")
    figure.set_layout_engine("none")
    figure.set_figheight(4.6)


def build_data_map_areas(report: Report) -> list[FigureLinkArea]:
    left, bottom, width, height = (100 * fraction for fraction in _DATA_MAP_AXES_BOX)
    top = 100 - bottom - height
    easy_height = height * (1 - LOW_CONFIDENCE_THRESHOLD)
    easy_width = width * report["data_map"]["variability_cut"] / _compute_variability_limit(report)
    boxes = {
        "easy": [left, top, easy_width, easy_height],
        "ambiguous": [left + easy_width, top, width - easy_width, easy_height],
        "hard": [left, top + easy_height, width, height - easy_height],
    }
    return [FigureLinkArea(f"The {region} items", f"region={region}", box) for region, box in boxes.items()]


def _compute_variability_limit(report: Report) -> float:
    return float(1.05 * max(0.01, *(point[0] for point in report["data_map"]["points"])))


FIGURES: dict[str, FigureDefinition[Report]] = {
    "a0-against-a-plus": FigureDefinition("A0 against A+", plot_a0_against_a_plus),
    "seeds": FigureDefinition("Every seed’s score", plot_seed_scores),
    "calibration": FigureDefinition("Calibration", plot_calibration),
    "map": FigureDefinition("Data map", plot_data_map, build_data_map_areas),
}
