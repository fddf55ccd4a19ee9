"""The table of scores against each group's own votes."""

from modeling.evaluation.findings.groups import MIN_VOTER_COUNT
from modeling.evaluation.schema import Report
from modeling.results.table import Row, ScoreCell, Table, build_columns


def build_groups_table(report: Report) -> Table:
    groups = report.get("groups", [])
    seed_count = report["settings"][0]["seeds"]
    has_settings = len(report["settings"]) > 1
    is_scale = any("absolute_error" in scores for group in groups for scores in group["settings"].values())
    rows = []
    for group in groups:
        for setting, scores in group["settings"].items():
            names = [group["by"].removeprefix("annotator."), group["name"], *([setting] if has_settings else [])]
            summaries = [scores["absolute_error"], scores["signed_error"]] if is_scale else []
            errors = [ScoreCell.from_summary(summary, seed_count, is_percent=False) for summary in summaries]
            accuracy = ScoreCell.from_summary(scores["accuracy"], seed_count, ci95=scores["accuracy"]["ci95"])
            cross_entropy = ScoreCell.from_summary(scores["cross_entropy"], seed_count, is_percent=False)
            rows.append(Row([*names, group["annotators"], group["votes"], *errors, accuracy, cross_entropy]))
    name_titles = ["Attribute", "Group", *(["Setting"] if has_settings else [])]
    error_titles = ["Absolute error", "Signed error"] if is_scale else []
    titles = [*name_titles, "Annotators", "Test votes", *error_titles, "Accuracy", "Cross-entropy"]
    description = (
        "The prediction from the text alone, scored against each test vote of a group. "
        "Accuracy is in percent, with a 95% interval over the group’s annotators."
    )
    notes = [f"Groups with fewer than {MIN_VOTER_COUNT} test voters are left out."]
    if is_scale:
        notes.append("The signed error is the expected rating minus the vote: positive if the model rates higher.")
    return Table("Each group’s own votes", build_columns(titles, len(name_titles)), rows, description, notes)
