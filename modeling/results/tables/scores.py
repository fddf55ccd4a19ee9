"""The tables of test scores, which any recipe can list."""

from collections import defaultdict
from dataclasses import replace
from string import ascii_lowercase

from modeling.evaluation.metrics import METRICS, SCALE_METRICS, Metric
from modeling.evaluation.schema import (
    F1Scores,
    LevelScores,
    MetricValues,
    Report,
    SettingScores,
    Significance,
    SliceScores,
    get_summary,
)
from modeling.evaluation.significance import UNTESTED_REASONS
from modeling.evaluation.slices import REASON_COUNT_TITLES
from modeling.report import OVERALL_SLICE, get_compared_slices
from modeling.results.table import CellValue, Row, ScoreCell, Table, build_columns
from taxonomy.plurals import pluralize

ALL_ITEMS_TITLE = "All test items"
PRIOR_BASELINE_TITLE = "Training-prior baseline"
_OVERLAP_NOTE = (
    "An item counts under every reason in its set, and once in each of their categories, so the groups overlap."
)


def get_report_metrics(report: Report) -> dict[str, Metric]:
    """Return the metrics in the order of their columns."""
    return SCALE_METRICS | METRICS if "scale_points" in report else METRICS


def list_metric_titles(report: Report) -> list[str]:
    return [metric.title for metric in get_report_metrics(report).values()]


def get_lead_title(report: Report) -> str:
    """Return the title of the metric by which slices and settings are compared."""
    return "Wasserstein distance" if "scale_points" in report else "Micro-F1"


def describe_scale_metrics(report: Report) -> list[str]:
    if "scale_points" not in report:
        return []
    return [
        "Both as in LeWiDi 2025: the Wasserstein distance from the ratings’ distribution is in steps of the scale, and "
        f"the absolute error between each rating and the predicted median is divided by the {report['scale_points']} "
        "points."
    ]


def build_subtypes_table(report: Report) -> Table:
    """Table 2 of Sandri et al. (2023)."""
    setting = report["settings"][0]
    rows = []
    for key, scores in setting["subtypes"].items():
        cells = _build_class_cells(setting, scores, subtypes=key)
        rows.append(Row([scores["name"], scores["category_name"], *cells], category=scores["category"]))
    rows.append(Row([ALL_ITEMS_TITLE, "", *_build_class_cells(setting, setting["overall"])], is_total=True))
    return Table(
        title=f"{_get_slices_title(report)} by {get_reason_term(report)}",
        columns=build_columns(["Subtype", "Category", *_build_class_titles(report)], text_column_count=2),
        rows=rows,
        description=_describe_scores(setting),
        notes=describe_scale_metrics(report) + build_provenance_notes(report),
    )


def build_levels_table(report: Report) -> Table:
    setting = report["settings"][0]
    rows = []
    for key, category in setting["categories"].items():
        rows.append(Row([category["name"], *_build_class_cells(setting, category, categories=key)], category=key))
    for key, scores in setting["levels"].items():
        rows.append(Row([f"Level {key}", *_build_class_cells(setting, scores, levels=key)]))
    for key, scores in setting["reason_counts"].items():
        rows.append(Row([REASON_COUNT_TITLES[key], *_build_class_cells(setting, scores, reason_counts=key)]))
    return Table(
        title=f"{_get_slices_title(report)} by category, agreement level and number of reasons",
        columns=build_columns(["Test items", *_build_class_titles(report)]),
        rows=rows,
        description=_describe_scores(setting),
        notes=describe_scale_metrics(report) + build_provenance_notes(report),
    )


def build_disputes_table(report: Report) -> Table:
    """The data of Figure 3 of Sandri et al. (2023). It has no rows if no test item has an agreement level."""
    setting = report["settings"][0]
    rows = []
    if setting["levels"]:
        for key, subtype in setting["subtypes"].items():
            cells = [
                _build_lead_cell(setting, scores, subtypes=key, levels=level)
                for level, scores in subtype["levels"].items()
            ]
            rows.append(Row([subtype["name"], *cells], category=subtype["category"]))
    return Table(
        title="Wasserstein distance, A0 against A+" if "scale_points" in report else "A0 against A+",
        columns=build_columns(["Subtype", "A0", "A+"]),
        rows=rows,
        description=_describe_scores(setting),
        notes=build_provenance_notes(report),
    )


def build_comparison_table(report: Report) -> Table:
    """Tables 3 and 4 of Sandri et al. (2023)."""
    settings = report["settings"]
    letters = assign_setting_letters(report)
    slice_titles = get_slice_titles(report)
    outperformed = _find_outperformed_settings(report, _get_lead_significance(report))
    rows = []
    for setting in settings:
        name = setting["name"]
        slices = get_compared_slices(setting)
        cells: list[CellValue] = [f"{letters[name]}. {name}", setting["train_items"]]
        for slice_name in slice_titles:
            dimension, _, key = slice_name.partition("/")
            filters = {dimension: key} if key else {}
            cell = _build_lead_cell(setting, slices[slice_name], **filters)
            if cell:
                cell = replace(cell, outperformed_letters=outperformed.get((name, slice_name), ""))
            cells.append(cell)
        rows.append(Row(cells))
    slices = get_compared_slices(settings[0])
    sizes = [slices[name]["soft_items" if "scale_points" in report else "items"] for name in slice_titles]
    rows.append(Row(["Test size", "", *sizes], is_total=True))
    return Table(
        title=f"{get_lead_title(report)} by setting{' and category' if len(slice_titles) > 1 else ''}",
        columns=build_columns(["Setting", "Training items", *slice_titles.values()]),
        rows=rows,
        description=_describe_scores(settings[0]),
        notes=_build_significance_notes(report) + build_provenance_notes(report),
    )


def build_metrics_table(report: Report) -> Table:
    letters = assign_setting_letters(report)
    significance = report.get("wasserstein_significance", report["soft_significance"])
    tested_metric = "wasserstein" if "scale_points" in report else "cross_entropy"
    tested_phrase = " on Wasserstein distance" if "scale_points" in report else " on cross-entropy"
    outperformed = _find_outperformed_settings(report, significance)
    rows = []
    for setting in report["settings"]:
        name = setting["name"]
        outperformed_letters = outperformed.get((name, OVERALL_SLICE), "")
        cells = [
            ScoreCell.from_summary(
                get_summary(setting["overall"], metric_name),
                setting["seeds"],
                is_percent=not metric.is_soft,
                query={"setting": name},
                outperformed_letters=outperformed_letters if metric_name == tested_metric else "",
            )
            for metric_name, metric in get_report_metrics(report).items()
        ]
        rows.append(Row([f"{letters[name]}. {name}" if len(letters) > 1 else name, *cells]))
    rows.append(Row(["Majority baseline", *build_metric_cells(report["baselines"]["majority"])], is_total=True))
    rows.append(Row([PRIOR_BASELINE_TITLE, *build_metric_cells(report["baselines"]["training_prior"])]))
    scope = (
        "Each item is predicted by a fold that never saw it" if report["is_cross_validated"] else "On all test items"
    )
    return Table(
        title="Hard and soft metrics",
        columns=build_columns(["Setting", *list_metric_titles(report)]),
        rows=rows,
        description=f"{scope}. F1 is in percent. The others compare with the vote shares, and lower is better.",
        notes=describe_scale_metrics(report) + _describe_significance_tests(significance, tested_phrase),
    )


def build_seed_average_table(report: Report) -> Table:
    dev_titles = {"micro_f1": "Dev micro-F1", "cross_entropy": "Dev cross-entropy"}
    if "scale_points" in report:
        dev_titles = {"wasserstein": "Dev Wasserstein", "absolute_error": "Dev absolute error"}
    rows = []
    for setting in report["settings"]:
        if setting["seeds"] > 1:
            dev = setting["dev_seeds_averaged"] or {}
            dev_cells = [
                ScoreCell(dev[name], is_percent=name == "micro_f1") if name in dev else None for name in dev_titles
            ]
            rows.append(Row([setting["name"], *build_metric_cells(setting["seeds_averaged"]), *dev_cells]))
    return Table(
        title="Seeds averaged",
        columns=build_columns(["Setting", *list_metric_titles(report), *dev_titles.values()]),
        rows=rows,
        description="One prediction for each item: the mean of the seeds’ probabilities. Choose by the dev columns.",
    )


def build_metric_cells(values: MetricValues) -> list[ScoreCell]:
    metrics = SCALE_METRICS | METRICS if "wasserstein" in values else METRICS
    return [ScoreCell(values[name], is_percent=not metric.is_soft) for name, metric in metrics.items()]


def assign_setting_letters(report: Report) -> dict[str, str]:
    """Return a to z, then aa to zz, and so on, by setting name."""
    return {
        setting["name"]: ascii_lowercase[index % 26] * (index // 26 + 1)
        for index, setting in enumerate(report["settings"])
    }


def get_slice_titles(report: Report) -> dict[str, str]:
    """Return the titles of the compared slices by name, in the guideline's order."""
    slices = get_compared_slices(report["settings"][0])
    titles = {f"categories/{category['key']}": category["name"] for category in report["categories"]}
    titles[OVERALL_SLICE] = ALL_ITEMS_TITLE
    return {name: title for name, title in titles.items() if name in slices}


def get_reason_term(report: Report) -> str:
    return "reason" if report["has_reason_sets"] else "primary reason"


def build_provenance_notes(report: Report) -> list[str]:
    notes = []
    if report["reasons_by_model"]:
        notes.append(f"Model-labelled reasons: {report['reasons_by_model']:,}.")
    if report["has_reason_sets"]:
        notes.append(_OVERLAP_NOTE)
    return notes


def _find_outperformed_settings(report: Report, significance: Significance) -> dict[tuple[str, str], str]:
    """Map a setting name and a slice name to the letters of the settings that are significantly worse there."""
    letters = assign_setting_letters(report)
    outperformed = defaultdict(list)
    for pair in significance["pairs"]:
        if better := pair["better"]:
            worse = pair["b"] if better == pair["a"] else pair["a"]
            outperformed[better, pair["slice"]].append(letters[worse])
    return {key: ",".join(worse_letters) for key, worse_letters in outperformed.items()}


def _describe_significance_tests(significance: Significance, metric_phrase: str = "") -> list[str]:
    comparison_count = significance["comparisons"]
    if not comparison_count:
        return []
    if any(pair["better"] for pair in significance["pairs"]):
        result = "Letters beside a score name the settings that it beats"
    else:
        result = "No setting beats another"
    return [
        f"{result}{metric_phrase} by both Almost Stochastic Order (tau = {significance['tau']}) and Welch’s t-test, "
        f"corrected for {comparison_count} {pluralize('comparison', comparison_count)}. "
        "The tests cover the noise between seeds."
    ]


def _get_lead_significance(report: Report) -> Significance:
    return report.get("wasserstein_significance", report["significance"])


def _get_slices_title(report: Report) -> str:
    return "Errors" if "scale_points" in report else "Micro-F1"


def _build_significance_notes(report: Report) -> list[str]:
    significance = _get_lead_significance(report)
    notes = _describe_significance_tests(significance)
    for code, explanation in UNTESTED_REASONS.items():
        untested_slices = {pair["slice"] for pair in significance["pairs"] if pair["untested"] == code}
        if untested_slices:
            titles = [title for name, title in get_slice_titles(report).items() if name in untested_slices]
            qualifier = " for some pairs" if code == "no_variation" and significance["comparisons"] else ""
            notes.append(f"Significance is not tested{qualifier} on {', '.join(titles)}: {explanation}.")
    return notes


def _describe_scores(setting: SettingScores) -> str:
    seeds = f"mean ± standard deviation over {setting['seeds']} seeds" if setting["seeds"] > 1 else "one seed"
    unit = "Lower distances are better. On" if "wasserstein" in setting["overall"] else "In percent, on"
    return f"{unit} the test split: {seeds}, with a 95% interval over items."


def _build_class_titles(report: Report) -> list[str]:
    if "scale_points" in report:
        return ["Test size", *(metric.title for metric in SCALE_METRICS.values()), "Micro-F1 (%)"]
    return ["Test size", "All", *(label["name"] for label in report["labels"])]


def _build_class_cells(setting: SettingScores, scores: SliceScores, **filters: str) -> list[CellValue]:
    """Return the slice's size, its micro-F1, and the mean alone for each class. A scale has distances instead."""
    if "wasserstein" in scores:
        distance_cells = [_build_distance_cell(setting, scores, name, filters) for name in SCALE_METRICS]
        return [scores["soft_items"], *distance_cells, _build_f1_cell(setting, scores, **filters)]
    cells: list[CellValue] = [scores["items"], _build_f1_cell(setting, scores, **filters)]
    for label, class_scores in scores["by_class"].items():
        cell = _build_f1_cell(setting, class_scores, labels=label, **filters)
        cells.append(replace(cell, std=None, ci95=None) if cell else None)
    return cells


def _build_lead_cell(setting: SettingScores, scores: SliceScores | LevelScores, **filters: str) -> ScoreCell | None:
    if "wasserstein" in scores:
        return _build_distance_cell(setting, scores, "wasserstein", filters)
    return _build_f1_cell(setting, scores, **filters)


def _build_distance_cell(
    setting: SettingScores, scores: SliceScores | LevelScores, metric: str, filters: dict[str, str]
) -> ScoreCell | None:
    summary = get_summary(scores, metric)
    query = {"setting": setting["name"], **filters}
    return ScoreCell.from_summary(
        summary,
        setting["seeds"],
        is_percent=False,
        ci95=summary.get("ci95"),
        item_count=scores["soft_items"],
        query=query,
    )


def _build_f1_cell(setting: SettingScores, scores: F1Scores, **filters: str) -> ScoreCell | None:
    summary = scores["micro_f1"]
    if summary is None:
        return None
    query = {"setting": setting["name"], **filters}
    return ScoreCell.from_summary(
        summary, setting["seeds"], ci95=summary["ci95"], item_count=scores["items"], query=query
    )
