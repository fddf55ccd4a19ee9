"""The tables that compare model annotators with people."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from annotation.reports.cells import DecimalCell, PercentCell, build_estimate_column, build_labels_column
from annotation.reports.tables import describe_scope
from annotation.workflow.statistics.model_comparison import ModelResult, ModelsDocument, get_coefficient_names
from annotation.workflow.statistics.model_selection import ModelSelection
from modeling.results.table import Cell, Column, Row, Table, ValueCell
from taxonomy.errors import UserError
from taxonomy.guideline import unpack_answer

RESULT_TITLES = {True: "Passes", False: "Fails", None: "Not run"}
MIN_PRINTED_P_VALUE = 0.001


@dataclass(frozen=True)
class PValueCell(Cell):
    value: float

    def to_text(self) -> str:
        return f"< {MIN_PRINTED_P_VALUE}" if self.value < MIN_PRINTED_P_VALUE else f"{self.value:.3f}"

    def to_csv_values(self) -> dict[str, Any]:
        return {"": self.value}

    def to_latex(self) -> str:
        return f"${self.to_text()}$"


@dataclass(frozen=True)
class ModelReport:
    selection: ModelSelection
    document: ModelsDocument
    # The model of the detailed tables. Empty for the first.
    model_name: str = ""

    @property
    def model(self) -> ModelResult:
        for model in self.document["models"]:
            if self.model_name in ("", model["name"]):
                return model
        raise UserError(f"The layer has no answers from the model “{self.model_name}”.")

    def describe_scope(self, *sentences: str) -> str:
        return " ".join([f"People: {describe_scope(self.selection.people)}", *sentences])

    def describe_model_scope(self, *sentences: str) -> str:
        model = self.model
        return self.describe_scope(f"Model: {model['name']}; rounds: {', '.join(model['rounds'])}.", *sentences)


def build_models_table(report: ModelReport) -> Table:
    model_coefficient, people_coefficient = get_coefficient_names(report.selection.guideline.shape)
    columns = [
        Column("Model", is_text=True),
        Column("Items"),
        build_estimate_column("With people"),
        build_estimate_column("Between people"),
        Column("Winning rate", build_cell=partial(_build_optional_cell, DecimalCell)),
        Column("Advantage", build_cell=partial(_build_optional_cell, DecimalCell)),
        Column("Test", is_text=True),
    ]
    rows = [
        Row(
            [
                model["name"],
                model["items"],
                model["with_people"]["kappa"],
                model["between_people"]["kappa"],
                model["winning_rate"],
                model["advantage_probability"],
                RESULT_TITLES[model["passes"]],
            ]
        )
        for model in report.document["models"]
    ]
    description = (
        f"Agreement is {model_coefficient} with people, and {people_coefficient} between them. The winning rate is the "
        "share of the people that a model is shown to be as good as. The advantage is the chance that it does at "
        "least as well as a person on an item."
    )
    scope_description = report.describe_scope(f"Epsilon is {report.document['epsilon']:g}.")
    return Table("Models against people", columns, rows, description, scope_description=scope_description)


def build_annotator_tests_table(report: ModelReport) -> Table:
    columns = [
        Column("Person", is_text=True),
        Column("Items"),
        Column("Model’s advantage", build_cell=DecimalCell),
        Column("p", build_cell=PValueCell),
        Column("Model is as good", is_text=True),
    ]
    rows = [
        Row([row["annotator"], row["items"], row["advantage"], row["p_value"], "Yes" if row["model_wins"] else "No"])
        for row in report.model["annotators"]
    ]
    description = (
        "Each person and the model are scored against the remaining people. The last column is corrected for the "
        "number of people, and p is not."
    )
    scope_description = report.describe_model_scope(f"Epsilon is {report.document['epsilon']:g}.")
    return Table("The test, person by person", columns, rows, description, scope_description=scope_description)


def build_label_scores_table(report: ModelReport) -> Table:
    level_name = report.selection.people.level_name
    columns = [
        build_labels_column(level_name.capitalize(), report.selection.guideline),
        Column("Items"),
        *(build_estimate_column(title, is_share=True) for title in ("Recall", "Precision", "Between people")),
    ]
    rows = [
        Row([row["key"], row["items"], row["recall"], row["precision"], row["people_recall"]])
        for row in report.model["labels"]
    ]
    description = (
        "Recall is how often the model gave a label that a person gave, and precision how often a person gave the "
        "model’s label. Between two people, the two are the same."
    )
    title = f"Recall and precision by {level_name}"
    return Table(title, columns, rows, description, scope_description=report.describe_model_scope())


def build_confusion_table(report: ModelReport) -> Table:
    confusion = report.model["confusion"]
    guideline = report.selection.guideline
    columns = [build_labels_column("Person’s answer", guideline)]
    columns += [Column(guideline.format_answer(unpack_answer(key))) for key in confusion["labels"]]
    rows = [Row([key, *counts]) for key, counts in zip(confusion["labels"], confusion["judgments"], strict=True)]
    title = "People’s judgments by the model’s answer"
    if "labels_total" in confusion:
        title += f", for the {len(rows):,} most used of {confusion['labels_total']:,} answers"
    return Table(title, columns, rows, scope_description=report.describe_model_scope())


def build_label_shares_table(report: ModelReport) -> Table:
    shares = report.model["label_shares"]
    columns = [
        build_labels_column(report.selection.people.level_name.capitalize(), report.selection.guideline),
        build_estimate_column("People and model", is_share=True),
        build_estimate_column("People only", is_share=True),
        Column("Labels saved"),
        Column("Model alone", build_cell=PercentCell),
    ]
    rows = []
    description = ""
    if shares:
        description = shares["description"]
        for row in shares["labels"]:
            rows.append(
                Row([row["key"], row["with_model"], row["people_only"], row["labels_saved"], row["model_only"]])
            )
    if shares and rows:
        description += (
            " That sample measures the model’s errors and corrects them, so the intervals hold even if the model is "
            f"wrong. Overall, the model saves people labelling about {shares['labels_saved']:,} more items."
        )
    scope_description = f"Layer {report.selection.people.layer.name}. Model: {report.model['name']}."
    return Table("Shares of the corpus", columns, rows, description, scope_description=scope_description)


MODEL_TABLES: dict[str, Callable[[ModelReport], Table]] = {
    "models": build_models_table,
    "model-tests": build_annotator_tests_table,
    "model-labels": build_label_scores_table,
    "model-confusion": build_confusion_table,
    "model-shares": build_label_shares_table,
}


def _build_optional_cell(build_cell: Callable[[float], Cell], value: float | None) -> Cell:
    return ValueCell(None) if value is None else build_cell(value)
