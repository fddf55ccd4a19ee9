"""The downloadable files of an experiment's results."""

import json
from collections.abc import Callable, Iterator
from functools import partial

from modeling.evaluation.context import Evaluation
from modeling.evaluation.schema import Report
from modeling.recipes import build_listing, get_recipe
from modeling.results.drawing import FIGURE_FORMATS, render_figure
from modeling.results.figures import FIGURES
from modeling.results.spreadsheet import build_csv
from modeling.results.tables import TABLES
from modeling.snapshot import Example
from taxonomy.guideline import pack_answer

# Such a figure is hidden if the table with its data is empty.
_TABLE_NAME_BY_FIGURE = {"a0-against-a-plus": "disputes"}


def list_visible_results(report: Report) -> list[str]:
    """Return the names of the recipe's tables and figures that are not empty."""
    names = []
    for name in (*get_recipe(report["recipe"]).result_names, "groups"):
        table_name = _TABLE_NAME_BY_FIGURE.get(name, name)
        if table_name not in TABLES or TABLES[table_name](report).rows:
            names.append(name)
    return names


def get_report_file_builders(report: Report, theme: str = "light") -> dict[str, Callable[[], bytes]]:
    """Return a function for each file name, so that only the requested file is rendered."""
    builders: dict[str, Callable[[], bytes]] = {"report.json": lambda: json.dumps(report, indent=2).encode()}
    for name in list_visible_results(report):
        if name in TABLES:
            table = TABLES[name](report)
            builders[f"{name}.csv"] = table.to_csv
            builders[f"{name}.tex"] = table.to_latex
        else:
            plot_figure = FIGURES[name].plot_figure
            for file_format in FIGURE_FORMATS:
                builders[f"{name}.{file_format}"] = partial(render_figure, plot_figure, report, file_format, theme)
    return builders


def get_item_file_builders(report: Report) -> dict[str, Callable[[Evaluation], bytes]]:
    """Return a function for each file with item-level rows. These need the snapshot and the predictions."""
    builders: dict[str, Callable[[Evaluation], bytes]] = {"predictions.csv": build_predictions_csv}
    if report["settings"][0]["seeds"] > 1:
        builders["averaged-predictions.csv"] = partial(build_predictions_csv, is_averaged=True)
    if get_recipe(report["recipe"]).build_listing:
        builders["items.csv"] = build_listing_csv
    return builders


def build_predictions_csv(evaluation: Evaluation, is_averaged: bool = False) -> bytes:
    """Write a row for each setting, seed and scored test item. Each setting's runs must be in seed order."""
    reason_titles = ["reasons"] if evaluation.snapshot.has_reason_sets else ["primary", "secondary"]
    header = ["setting", "seed", "item", "level", *reason_titles, "final", "predicted"]
    header += [f"p({label})" for label in evaluation.snapshot.labels]
    return build_csv(_iter_prediction_rows(evaluation, is_averaged), header)


def _iter_prediction_rows(evaluation: Evaluation, is_averaged: bool) -> Iterator[tuple[object, ...]]:
    slices = evaluation.slices
    item_cells = [_get_item_cells(item, evaluation.snapshot.has_reason_sets) for item in slices.items]
    for setting_name, runs in evaluation.runs.items():
        by_seed = slices.stack_probabilities(runs)
        matrices = [("mean", by_seed.mean(axis=0))] if is_averaged else enumerate(by_seed, start=1)
        for seed, matrix in matrices:
            answers = slices.decode_answers(matrix)
            for cells, answer, probabilities in zip(item_cells, answers, matrix.tolist(), strict=True):
                yield (setting_name, seed, *cells, answer, *probabilities)


def _get_item_cells(item: Example, has_reason_sets: bool) -> list[str | None]:
    if has_reason_sets:
        return [item.key, item.level, pack_answer(item.reasons), item.label]
    primary = item.reasons[0] if item.reasons else None
    secondary = item.reasons[1] if len(item.reasons) > 1 else None
    return [item.key, item.level, primary, secondary, item.label]


def build_listing_csv(evaluation: Evaluation) -> bytes:
    listing = build_listing(evaluation, {})
    rows = ((key, *row.labels, *row.scores) for key, row in listing.rows.items())
    return build_csv(rows, header=["Item", *listing.label_titles, *listing.score_titles])
