"""The tables of the data-map recipe."""

from modeling.evaluation.findings.data_map import LOW_CONFIDENCE_THRESHOLD, REGION_TITLES
from modeling.evaluation.schema import DataMapGroup, Report
from modeling.results.table import CellValue, LinkCell, Row, ScoreCell, Table, build_columns
from modeling.results.tables.scores import build_provenance_notes, get_reason_term

_GROUP_TITLES = ["Items", "Confidence", "Variability", "Correctness"]


def build_regions_table(report: Report) -> Table:
    data_map = report["data_map"]
    rows = []
    for name, region in data_map["regions"].items():
        level_cells = [LinkCell(count, {"region": name, "levels": level}) for level, count in region["levels"].items()]
        rows.append(Row([REGION_TITLES[name], *_build_group_cells(region, region=name), *level_cells]))
    description = (
        "Confidence is the mean probability of the final label over the epochs, variability its standard deviation, "
        "and correctness the share of epochs in which it came first."
    )
    note = (
        f"Hard: a confidence below {LOW_CONFIDENCE_THRESHOLD}. "
        f"Ambiguous: the others among the most variable third, above {data_map['variability_cut']:.3f}."
    )
    return Table("Regions", build_columns(["Region", *_GROUP_TITLES, *data_map["levels"]]), rows, description, [note])


def build_confidence_by_level_table(report: Report) -> Table:
    data_map = report["data_map"]
    rows = [Row([level, *_build_group_cells(group, levels=level)]) for level, group in data_map["levels"].items()]
    if correlation := data_map["correlation"]:
        description = (
            f"Confidence and the majority’s share of the votes correlate at r = {correlation['r']:z.2f} "
            f"(Pearson, p {_format_p_value(correlation['p'])})."
        )
    else:
        description = "There is no correlation to give, as the items do not differ in agreement."
    tests = [test for test in data_map["level_tests"] if test["p"] is not None]
    notes = []
    if tests:
        results = [f"{test['a']} against {test['b']}, p {_format_p_value(test['p'], len(tests))}" for test in tests]
        notes.append(f"Mann–Whitney on confidence, with Bonferroni’s correction: {'; '.join(results)}.")
    return Table("Confidence by agreement level", build_columns(["Level", *_GROUP_TITLES]), rows, description, notes)


def build_confidence_by_reason_table(report: Report) -> Table:
    subtypes = report["data_map"]["subtypes"]
    rows = []
    for key in sorted(subtypes, key=lambda key: -(subtypes[key]["confidence"] or 0)):
        subtype = subtypes[key]
        correlation = subtype["correlation"]
        cells = [
            subtype["name"],
            *_build_group_cells(subtype, subtypes=key),
            _build_fraction_cell(correlation["r"], subtype["items"]) if correlation else None,
            _format_p_value(subtype["p"], len(subtypes)).removeprefix("= "),
        ]
        rows.append(Row(cells, category=subtype["category"]))
    description = (
        "Each subtype against the other training items that have a reason: Pearson’s r between confidence and having "
        "that reason, and Mann–Whitney’s p with Bonferroni’s correction."
    )
    columns = build_columns(["Subtype", *_GROUP_TITLES, "r", "p"])
    return Table(f"Confidence by {get_reason_term(report)}", columns, rows, description, build_provenance_notes(report))


def build_truths_table(report: Report) -> Table:
    row_titles = {"low": f"Confidence below {LOW_CONFIDENCE_THRESHOLD}", "others": "The others"}
    rows = []
    for name, comparison in (report["data_map"]["truths"] or {}).items():
        item_count = comparison["items"]
        cells = [
            row_titles[name],
            LinkCell(item_count, {"region": "hard"}) if name == "low" else item_count,
            _build_fraction_cell(comparison["single_truth"], item_count),
            _build_fraction_cell(comparison["final_votes"]["confidence"], comparison["final_votes"]["votes"]),
            _build_fraction_cell(comparison["minority_votes"]["confidence"], comparison["minority_votes"]["votes"]),
            _format_p_value(comparison["p"], len(row_titles)).removeprefix("= "),
            _build_fraction_cell(comparison["several_labels_learnt"], item_count),
        ]
        rows.append(Row(cells))
    description = (
        "The mean confidence of the single-truth model in the final label, and of the multi-truth model (DisCo) in "
        "each annotator’s own vote."
    )
    note = (
        "p is Mann–Whitney’s, between the two kinds of vote. The last column is the share of disputed items on which "
        f"votes for two or more labels each have a confidence above {LOW_CONFIDENCE_THRESHOLD}."
    )
    header = ["Training items", "Items", "Single truth", "Majority votes", "Minority votes", "p", "Two labels learnt"]
    return Table("Single truth against multi truth", build_columns(header), rows, description, [note])


def _build_group_cells(group: DataMapGroup, **filters: str) -> list[CellValue]:
    item_count = group["items"]
    return [
        LinkCell(item_count, filters),
        _build_fraction_cell(group["confidence"], item_count),
        _build_fraction_cell(group["variability"], item_count),
        _build_fraction_cell(group["correctness"], item_count),
    ]


def _build_fraction_cell(value: float | None, item_count: int) -> ScoreCell | None:
    return None if value is None else ScoreCell(value, is_percent=False, item_count=item_count)


def _format_p_value(p_value: float | None, test_count: int = 1) -> str:
    """Apply Bonferroni's correction for `test_count` tests, and prefix the relation: "< 0.001" or "= 0.250"."""
    if p_value is None:
        return "–"
    corrected = min(p_value * test_count, 1)
    return "< 0.001" if corrected < 0.001 else f"= {corrected:.3f}"
