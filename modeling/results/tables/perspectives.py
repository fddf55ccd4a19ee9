"""The tables of the annotator-aware recipe."""

from modeling.evaluation.schema import Report, VoteScores
from modeling.results.table import Row, ScoreCell, Table, build_columns
from modeling.results.tables.scores import (
    PRIOR_BASELINE_TITLE,
    build_metric_cells,
    get_report_metrics,
    list_metric_titles,
)

_MAX_ANNOTATORS = 12


def build_own_votes_table(report: Report) -> Table:
    findings = report["perspectives"]

    def build_cells(scores: VoteScores, seed_count: int) -> list[ScoreCell | None]:
        error_cells = []
        if "scale_points" in report:
            error_cells.append(ScoreCell.from_summary(scores["absolute_error"], seed_count, is_percent=False))
        return [
            *error_cells,
            ScoreCell.from_summary(scores["accuracy"], seed_count),
            ScoreCell.from_summary(scores["mean_over_annotators"], seed_count),
            ScoreCell.from_summary(scores["minority_accuracy"], seed_count, item_count=findings["minority_votes"]),
            ScoreCell.from_summary(scores["cross_entropy"], seed_count, is_percent=False),
        ]

    seed_count = report["settings"][0]["seeds"]
    rows = [Row([name, *build_cells(scores, seed_count)]) for name, scores in findings["settings"].items()]
    if findings["baseline"]:
        rows.append(Row([PRIOR_BASELINE_TITLE, *build_cells(findings["baseline"], seed_count=1)], is_total=True))
    description = (
        f"Accuracy in percent on the {findings['votes']:,} test votes, of which {findings['minority_votes']:,} go "
        "against the majority. The annotator-aware models are told whose vote it is, and the others are not."
    )
    notes = []
    if count := findings["votes_of_unseen_annotators"]:
        notes.append(f"Votes by annotators unseen in training, which are predicted from the text alone: {count:,}.")
    titles = ["All votes", "Mean over annotators", "Minority votes", "Cross-entropy"]
    if "scale_points" in report:
        titles.insert(0, "Absolute error")
        notes.append(f"The absolute error is LeWiDi 2025’s: in steps, divided by the {report['scale_points']} points.")
    columns = build_columns(["Setting", *titles])
    return Table("Each annotator’s own votes", columns, rows, description, notes)


def build_known_voters_table(report: Report) -> Table:
    seed_count = report["settings"][0]["seeds"]
    rows = []
    for name, scores in report["perspectives"]["settings"].items():
        if "told_who_voted" not in scores:
            continue
        cells = [
            ScoreCell.from_summary(scores["told_who_voted"][metric_name], seed_count, is_percent=not metric.is_soft)
            for metric_name, metric in get_report_metrics(report).items()
        ]
        rows.append(Row([name, *cells]))
        if seed_count > 1:
            rows.append(Row([f"{name}, seeds averaged", *build_metric_cells(scores["told_and_averaged"])]))
    description = (
        "Each test item’s prediction is the mean of those for its voters. "
        "A new text has no voters, so these scores do not compare with those from the text alone."
    )
    return Table("When told who voted", build_columns(["Setting", *list_metric_titles(report)]), rows, description)


def build_annotators_table(report: Report) -> Table:
    vote_counts = report["perspectives"]["annotators"]
    settings = report["perspectives"]["settings"]
    rows = []
    for name in sorted(vote_counts, key=lambda name: -vote_counts[name])[:_MAX_ANNOTATORS]:
        cells = [ScoreCell(scores["by_annotator"][name], item_count=vote_counts[name]) for scores in settings.values()]
        rows.append(Row([name, vote_counts[name], *cells]))
    notes = []
    if len(vote_counts) > _MAX_ANNOTATORS:
        notes.append(f"These have the most test votes. The JSON report has all {len(vote_counts):,}.")
    description = "Accuracy in percent on their own test votes, as the mean over the seeds."
    return Table("By annotator", build_columns(["Annotator", "Test votes", *settings]), rows, description, notes)
