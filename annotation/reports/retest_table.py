"""The table of each person's agreement with themselves and with the others."""

from typing import Any

from annotation.agreement.intervals import Estimate
from annotation.reports.cells import PercentCell, build_estimate_column
from annotation.workflow.statistics.retest import AnnotatorRetest, RetestDocument
from annotation.workflow.statistics.selection import format_caveats
from modeling.results.table import Cell, Column, Row, Table, ValueCell

POOLED_ROW_NAME = "Everyone, pooled"


def build_retest_table(document: RetestDocument, with_share_intervals: bool = True) -> Table:
    """The pooled row comes first, and then the people from the least consistent."""
    share_columns = [
        build_estimate_column(title, is_share=True)
        if with_share_intervals
        else Column(title, build_cell=_build_share_cell)
        for title in ("Same as self", "Same as others")
    ]
    kappa_name = "Kappa" if document["kappa_weights"] == "none" else "Weighted kappa"
    columns = [
        Column("Annotator", is_text=True),
        Column("Repeats"),
        *share_columns,
        build_estimate_column(f"{kappa_name} with self"),
        build_estimate_column(f"{kappa_name} with others"),
    ]
    rows = [Row([record["name"], record["items"], *_list_estimates(record)]) for record in sort_annotators(document)]
    if rows:
        rows.insert(0, Row([POOLED_ROW_NAME, document["pairs"], *_list_estimates(document)], is_total=True))
    sentences = [f"Layer {document['layer']}; rounds: {', '.join(document['rounds'])}."]
    if document["by_model"]:
        sentences.append("Model-labelled.")
    return Table(
        "Agreement with oneself", columns, rows, scope_description=" ".join(sentences + format_caveats(document))
    )


def sort_annotators(document: RetestDocument) -> list[AnnotatorRetest]:
    return sorted(document["annotators"], key=lambda record: record["observed_agreement"] or 0)


def _build_share_cell(estimate: Estimate) -> Cell:
    return ValueCell(None) if estimate["value"] is None else PercentCell(estimate["value"])


def _list_estimates(record: AnnotatorRetest | RetestDocument) -> list[Any]:
    with_self, with_others = record["with_self"], record["with_others"]
    return [
        with_self["observed_agreement"],
        with_others["observed_agreement"],
        with_self["kappa"],
        with_others["kappa"],
    ]
