"""The tables of the recipes predict-disputes, suggest-reasons and find-slips."""

from modeling.evaluation.findings.disputes import BASELINE_TITLE, PREDICTOR_SETTING
from modeling.evaluation.schema import NamedKey, Report, SubtypeEstimate, get_summary
from modeling.results.table import CellValue, LinkCell, Row, ScoreCell, Table, build_columns
from modeling.results.tables.scores import build_provenance_notes
from taxonomy.plurals import pluralize

_LABEL_SETS_NOTE = (
    "A suggestion holds the likeliest reason, and every other whose chance is over a half. "
    "The shares can add up to more than 100."
)


def build_dispute_scores_table(report: Report) -> Table:
    comparisons = report["disputes"]["kinds"].values()
    seed_count = report["settings"][0]["seeds"]
    rows = []
    for name in (PREDICTOR_SETTING, BASELINE_TITLE):
        cells = [
            ScoreCell.from_summary(
                comparison["auc"][name], seed_count, is_percent=False, item_count=comparison["fewer"]
            )
            if comparison
            else None
            for comparison in comparisons
        ]
        rows.append(Row([name, *cells]))
    disputed_counts = [comparison["disputed"] if comparison else None for comparison in comparisons]
    rows.append(Row(["Such test items", *disputed_counts], is_total=True))
    description = f"The area under the ROC curve, on {report['disputes']['items']:,} test items. Chance gives 0.5."
    return Table("Finding disputes", build_columns(["Items ranked by", "Any dissent", "A0"]), rows, description)


def build_reason_estimate_table(report: Report) -> Table:
    unlabelled_count = report["suggestions"]["unlabelled"]
    noun = pluralize("item", unlabelled_count)
    # In an experiment on the reasons layer, an item's level measures agreement on its reasons, not on the task.
    if "choices" in report and report["choices"]["layer"] == "reasons":
        title = "Reasons of the unresolved items"
        condition = "no final reason" if report["has_sets"] else "conflicting reasons and no final one"
        population = f"{noun} with {condition}"
    else:
        title = "Reasons across the rest of the corpus"
        population = f"disputed {noun} with no final reason"
    sample_note = report["suggestions"].get("sample_note", "")
    if estimated_count := report["suggestions"].get("estimated_items", unlabelled_count):
        subset = f"{estimated_count:,} of " if estimated_count < unlabelled_count else ""
        description = (
            f"A model’s estimate for {subset}the {unlabelled_count:,} {population}, beside its "
            f"cross-validated scores in percent. An estimate opens the likeliest examples. {sample_note}"
        ).strip()
    elif unlabelled_count:
        description = (
            f"A model’s cross-validated scores in percent. The {unlabelled_count:,} {population} have no estimate. "
            f"{sample_note}"
        )
    else:
        description = f"A model’s cross-validated scores in percent. There are no {population}, and so no estimates."
    score_titles = ["Recall", "Precision", "F1"] if report["has_sets"] else ["Accuracy", "Precision"]
    notes = [
        f"{score_titles[0]} is the share of a subtype’s items that it is suggested for, and precision the share of its "
        "suggestions that are right."
    ]
    if report["has_sets"]:
        notes.append(_LABEL_SETS_NOTE)
    columns = build_columns(["Subtype", "Labelled", *score_titles, "Estimated items", "Estimated share", "People only"])
    rows = [_build_reason_estimate_row(report, label) for label in report["labels"]]
    return Table(title, columns, rows, description, notes + build_provenance_notes(report))


def _build_reason_estimate_row(report: Report, label: NamedKey) -> Row:
    [setting] = report["settings"]
    key = label["key"]
    subtype = report["suggestions"]["subtypes"][key]
    labelled_count = subtype["labelled"]
    unlabelled_count = report["suggestions"]["unlabelled"]
    if report["has_sets"]:
        recall = subtype["recall"]
        # The mistakes page compares entire sets, so it would not match one label's recall.
        mistakes_query = {}
    else:
        recall = get_summary(setting["overall"]["by_class"][key], "micro_f1")
        mistakes_query = {"labels": key, "setting": setting["name"]}
    cells: list[CellValue] = [
        label["name"],
        labelled_count,
        ScoreCell.from_summary(
            recall, setting["seeds"], ci95=recall["ci95"], item_count=labelled_count, query=mistakes_query
        ),
        None if subtype["precision"] is None else ScoreCell(subtype["precision"], item_count=subtype["suggested"]),
    ]
    if report["has_sets"]:
        cells.append(ScoreCell.from_summary(subtype["f1"], setting["seeds"], item_count=labelled_count))
    if unlabelled_count:
        cells += _build_estimate_cells(subtype, key, report["suggestions"].get("estimated_items", unlabelled_count))
    else:
        cells += [None, None, None]
    return Row(cells, category=setting["subtypes"][key]["category"] if key in setting["subtypes"] else "")


def _build_estimate_cells(subtype: SubtypeEstimate, key: str, item_count: int) -> list[CellValue]:
    """A report that version 0.1.0 stored has an estimate without an interval."""
    if subtype["estimated"] is None:
        return [LinkCell("Find examples", {"labels": key}), None, None]

    def build_share_cell(count: float | None, bounds: list[float] | None) -> ScoreCell | None:
        if count is None:
            return None
        return ScoreCell(count / item_count, ci95=[bound / item_count for bound in bounds] if bounds else None)

    return [
        LinkCell(round(subtype["estimated"]), {"labels": key}),
        build_share_cell(subtype["estimated"], subtype.get("estimated_ci95")),
        build_share_cell(subtype.get("people_only"), subtype.get("people_only_ci95")),
    ]


def build_slips_table(report: Report) -> Table:
    rows = []
    for label in report["labels"]:
        counts = report["slips"]["labels"][label["key"]]
        slips_cell = None if counts["slips"] is None else LinkCell(counts["slips"], {"labels": label["key"]})
        rows.append(Row([label["name"], counts["agreed"], slips_cell]))
    description = "Agreed labels that a model which never saw the item contradicts. The test split is left alone."
    return Table("Likely slips", build_columns(["Final label", "Agreed items", "Likely slips"]), rows, description)
