"""The tables of agreement statistics. To add one, write a function and list it in TABLES."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from annotation.agreement.breakdowns import get_subset_coefficient
from annotation.agreement.confusions import get_headline_gain
from annotation.agreement.descriptions import HEADLINE_NAMES, STATISTIC_DESCRIPTIONS
from annotation.agreement.intervals import build_undefined_estimate
from annotation.reports.cells import DecimalCell, PercentCell, build_estimate_column, build_labels_column
from annotation.reports.group_tables import GROUP_TABLES
from annotation.workflow.projects.annotator_groups import ATTRIBUTE_PREFIX
from annotation.workflow.statistics import SCHEME_LEVELS, JudgmentSelection, aggregates, breakdown, distribution, trends
from annotation.workflow.statistics.advice import find_label_confusions
from annotation.workflow.statistics.groups import GroupAnalysis
from annotation.workflow.statistics.selection import format_caveats
from modeling.data.aggregation import AGGREGATION_TITLES
from modeling.results.table import Column, Row, Table
from taxonomy.guideline import Guideline, Shape
from taxonomy.levels import AGREEMENT_LEVELS

# "by" names a breakdown dimension, and "rows" is a slice of the rows to build.
TableOptions = Mapping[str, Any]
ALL_ROWS = slice(None)
_ITEMS_COLUMN = Column("Items")


def describe_scope(selection: JudgmentSelection) -> str:
    scope = selection.scope
    sentences = [f"Layer {scope['layer']}; rounds: {', '.join(scope['rounds']) or 'none'}."]
    if scope["by_model"]:
        sentences.append("Model-labelled.")
    return " ".join([*sentences, *format_caveats(scope)])


def describe_single_judgments(selection: JudgmentSelection) -> str:
    document = selection.agreement_document
    single_count = document["items"] - document["coefficients"]["fleiss_kappa"]["n"]
    return f"Items with one judgment ({single_count:,}) enter no coefficient." if single_count else ""


def list_level_selections(selection: JudgmentSelection) -> list[JudgmentSelection]:
    """Return `selection` at each scheme level that its guideline has."""
    levels = SCHEME_LEVELS if selection.guideline.categories else SCHEME_LEVELS[:1]
    return [selection.with_level(level) for level in levels]


def sort_by_scale(
    guideline: Guideline, frequencies: list[distribution.LabelFrequency]
) -> list[distribution.LabelFrequency]:
    """Sort a scale's labels numerically. Other labels keep their order, which is by descending frequency."""
    if guideline.shape != Shape.SCALE:
        return frequencies
    return sorted(frequencies, key=lambda frequency: float(frequency["key"]))


def build_coefficients_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    coefficients_by_level = [level.agreement_document["coefficients"] for level in list_level_selections(selection)]
    rows = []
    for name in coefficients_by_level[0]:
        title, explanation = STATISTIC_DESCRIPTIONS[name]
        unordered = build_undefined_estimate(0, "Categories have no order.")
        estimates = [coefficients.get(name, unordered) for coefficients in coefficients_by_level]
        rows.append(Row([title, estimates[0]["n"], *estimates], hint=explanation))
    columns = [Column("Coefficient", is_text=True), _ITEMS_COLUMN, *_build_level_columns(selection)]
    sentences = [describe_scope(selection)]
    if selection.guideline.shape == Shape.SET:
        sentences.append("Two sets agree only if they are identical, except under MASI.")
    sentences.append(describe_single_judgments(selection))
    return Table("Agreement", columns, rows, scope_description=" ".join(filter(None, sentences)))


def build_pairs_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    is_scale = selection.guideline.shape == Shape.SCALE
    columns = [Column("Pair", is_text=True), _ITEMS_COLUMN]
    if is_scale:
        columns += [build_estimate_column("Quadratic weights"), build_estimate_column("Linear weights")]
    columns += _build_level_columns(selection, "Unweighted" if is_scale else "Value")
    pairs_by_level = [level.summary.pairs[options.get("rows", ALL_ROWS)] for level in list_level_selections(selection)]
    rows = []
    for level_pairs in zip(*pairs_by_level, strict=True):
        pair = level_pairs[0]
        kappas = [level_pair["cohen_kappa"] for level_pair in level_pairs]
        if is_scale:
            kappas = [pair["quadratic_kappa"], pair["linear_kappa"], *kappas]
        rows.append(Row([f"{pair['a']} and {pair['b']}", pair["items"], *kappas]))
    return Table("Cohen’s kappa for each pair", columns, rows, scope_description=describe_scope(selection))


def build_confusion_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    confusion = selection.agreement_document["confusion"]
    guideline = selection.layer.counted_guideline
    columns = [build_labels_column("Label", guideline)]
    columns += [Column(guideline.format_answer(tuple(key.split("|")))) for key in confusion["labels"]]
    rows = [Row([key, *counts]) for key, counts in zip(confusion["labels"], confusion["pairs"], strict=True)]
    title = "Pairs of judgments on one item"
    if "labels_total" in confusion:
        title += f", for the {len(rows):,} most used of {confusion['labels_total']:,} answers"
    return Table(title, columns, rows, scope_description=describe_scope(selection))


def build_confused_pairs_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    guideline = selection.layer.counted_guideline
    columns = [
        build_labels_column("Label", guideline),
        build_labels_column("Confused with", guideline),
        _ITEMS_COLUMN,
        build_estimate_column(f"{HEADLINE_NAMES[selection.summary.headline].capitalize()} to gain"),
    ]
    confusions = find_label_confusions(selection)[options.get("rows", ALL_ROWS)]
    rows = [Row([pair["a"], pair["b"], pair["items"], get_headline_gain(pair)]) for pair in confusions]
    return Table("Labels to tell apart", columns, rows, scope_description=describe_scope(selection))


def build_breakdown_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    dimension = options.get("by") or "label"
    groups = breakdown.compute_breakdown(selection, dimension)
    dimension_title = breakdown.get_breakdown_dimensions(selection).get(dimension, dimension)
    if dimension in ("label", "category"):
        group_column = build_labels_column(dimension_title, selection.layer.counted_guideline)
    else:
        group_column = Column(dimension_title, is_text=True)
    columns = [
        group_column,
        _ITEMS_COLUMN,
        Column("Judgments"),
        build_estimate_column("Observed agreement", is_share=True),
        build_estimate_column(_get_breakdown_coefficient_title(selection, dimension)),
    ]
    rows = []
    for group in groups:
        kappa = get_subset_coefficient(group)
        rows.append(
            Row([group["name"] or "(none)", kappa["n"], group["judgments"], group["observed_agreement"], kappa])
        )
    title = f"Agreement by {dimension_title[0].lower()}{dimension_title[1:]}"
    return Table(title, columns, rows, scope_description=describe_scope(selection))


def build_competence_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    columns = [Column("Annotator", is_text=True), Column("Judgments")]
    columns += [Column(title, build_cell=DecimalCell) for title in AGGREGATION_TITLES.values()]
    rows = [
        Row([record["annotator"], record["judgments"], *record["competence"].values()])
        for record in aggregates.compute_competences(selection)
    ]
    return Table("Competence", columns, rows, scope_description=describe_scope(selection))


def build_aggregated_labels_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    columns = [Column("Item", is_text=True)]
    columns += [build_labels_column(title, selection.layer.counted_guideline) for title in AGGREGATION_TITLES.values()]
    records = aggregates.compute_aggregated_labels(selection)
    rows = [Row([record["item"], *record["labels"].values()]) for record in records]
    return Table("Aggregated labels", columns, rows, scope_description=describe_scope(selection))


def build_distribution_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    """With categories, this is Table 1 of Sandri et al. (2023)."""
    guideline = selection.layer.counted_guideline
    final_labels = distribution.compute_label_distribution(selection)
    is_by_category = bool(final_labels["categories"]) and options.get("by") != "label"
    frequencies = final_labels["categories"] if is_by_category else sort_by_scale(guideline, final_labels["labels"])
    totals = {level: sum(frequency["levels"][level] for frequency in frequencies) for level in AGREEMENT_LEVELS}
    levels = [level for level in reversed(AGREEMENT_LEVELS) if totals[level]]
    rows = [
        Row([frequency["key"], *(frequency["levels"][level] for level in levels), frequency["items"]])
        for frequency in frequencies
    ]
    if guideline.shape != Shape.SET:
        rows.append(Row(["Total", *(totals[level] for level in levels), final_labels["items"]], is_total=True))
    columns = [build_labels_column("Category" if is_by_category else "Label", guideline)]
    columns += [Column(title) for title in (*levels, "All")]
    dimensions = ["category"] if is_by_category else []
    if levels:
        dimensions.append("agreement level")
    title = f"Final labels by {' and '.join(dimensions)}" if dimensions else "Final labels"
    return Table(title, columns, rows, scope_description=_describe_final_labels(selection, final_labels))


def build_cooccurrence_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    guideline = selection.layer.counted_guideline
    final_labels = distribution.compute_label_distribution(selection)
    titles = ("Primary", "Secondary") if guideline.shape == Shape.RANKED else ("Label", "With")
    columns = [*(build_labels_column(title, guideline) for title in titles), _ITEMS_COLUMN]
    pairs = final_labels["together"][options.get("rows", ALL_ROWS)]
    rows = [Row([pair["first"], pair["second"], pair["items"]]) for pair in pairs]
    scope_description = _describe_final_labels(selection, final_labels)
    return Table("Labels that go together", columns, rows, scope_description=scope_description)


def build_bimodal_items_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    columns = [
        Column("Item", is_text=True),
        Column("Ratings"),
        Column("Lower group", build_cell=DecimalCell),
        Column("Upper group", build_cell=DecimalCell),
        Column("Share in the lower", build_cell=PercentCell),
        Column("Found by", is_text=True),
    ]
    rows = [Row(list(record.values())) for record in distribution.find_bimodal_items(selection)]
    return Table("Items whose ratings split in two", columns, rows, scope_description=describe_scope(selection))


def build_trend_table(selection: JudgmentSelection, options: TableOptions) -> Table:
    columns = [
        Column("Round", is_text=True),
        Column("Guideline version"),
        Column("Annotators"),
        _ITEMS_COLUMN,
        build_estimate_column(STATISTIC_DESCRIPTIONS[selection.summary.headline][0]),
    ]
    rows = []
    for point in trends.compute_agreement_trend(selection)["points"]:
        name = f"{point['round']} (model-labelled)" if point["by_model"] else point["round"]
        estimate = trends.get_headline_estimate(point)
        rows.append(Row([name, point["guideline_version"], point["annotators"] or None, estimate["n"], estimate]))
    return Table("Agreement from round to round", columns, rows, scope_description=_describe_layer_scope(selection))


def build_group_table(name: str, selection: JudgmentSelection, options: TableOptions) -> Table:
    analysis = GroupAnalysis(selection)
    table = GROUP_TABLES[name](analysis, analysis.resolve_dimension(options.get("by") or ""))
    return replace(table, scope_description=describe_scope(selection))


TABLES: dict[str, Callable[[JudgmentSelection, TableOptions], Table]] = {
    "coefficients": build_coefficients_table,
    "pairs": build_pairs_table,
    "confusion": build_confusion_table,
    "fixes": build_confused_pairs_table,
    "breakdown": build_breakdown_table,
    "competence": build_competence_table,
    "aggregated-labels": build_aggregated_labels_table,
    "distribution": build_distribution_table,
    "together": build_cooccurrence_table,
    "split-items": build_bimodal_items_table,
    "trend": build_trend_table,
    **{name: partial(build_group_table, name) for name in GROUP_TABLES},
}


def _get_breakdown_coefficient_title(selection: JudgmentSelection, dimension: str) -> str:
    if not selection.summary.scale or dimension in ("label", "subtype", "category"):
        return "Kappa"
    if dimension == "annotator":
        return "Quadratic kappa"
    if dimension == "group" or dimension.startswith(ATTRIBUTE_PREFIX):
        return "Ordinal alpha or kappa"
    return "Ordinal alpha"


def _build_level_columns(selection: JudgmentSelection, single_title: str = "Value") -> list[Column]:
    if selection.guideline.categories:
        return [build_estimate_column(f"By {level}") for level in SCHEME_LEVELS]
    return [build_estimate_column(single_title)]


def _describe_layer_scope(selection: JudgmentSelection) -> str:
    return " ".join([f"Layer {selection.layer.name}.", *format_caveats(selection.layer_scope)])


def _describe_final_labels(selection: JudgmentSelection, final_labels: distribution.LabelDistribution) -> str:
    return (
        f"Final labels: {final_labels['items']:,}, of which model-labelled: {final_labels['by_model']:,}. "
        f"Unresolved and left out: {final_labels['unresolved']:,}. {_describe_layer_scope(selection)}"
    )
