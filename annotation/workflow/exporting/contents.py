"""The table class for each `content` value, and the notes on what an export omits."""

from annotation.workflow.exporting.judgments import JudgmentTable
from annotation.workflow.exporting.labels import FinalLabelTable, SoftLabelTable
from annotation.workflow.exporting.scope import ExportScope
from annotation.workflow.exporting.tables import ExportTable
from annotation.workflow.exporting.wide import WideTable
from annotation.workflow.projects.annotators import list_exclusions

TABLE_CLASSES: dict[str, type[ExportTable]] = {
    "judgments": JudgmentTable,
    "wide": WideTable,
    "final": FinalLabelTable,
    "soft": SoftLabelTable,
}


def build_export_notes(scope: ExportScope, content: str, counts: dict[str, int]) -> list[str]:
    """`counts` is the result of `scope.count_rows()`."""
    has_judgments = issubclass(TABLE_CLASSES[content], JudgmentTable)
    notes = []
    if not has_judgments:
        treatment = "left out" if content == "final" and scope.state != "unresolved" else "kept with no label"
        note = f"Unresolved items {treatment}: {counts['unresolved']:,}."
        if counts["standing"]:
            note += f" On {counts['standing']:,} of them a lead has let the disagreement stand."
        notes.append(note)
    if counts["unjudged"]:
        notes.append(f"Items with no label in this layer: {counts['unjudged']:,}.")

    project = scope.layer.project
    effect = "Marked as excluded" if has_judgments else "Not counted in the labels"
    withdrawn_names = set(project.annotators.exclude(withdrawn_at=None).values_list("name", flat=True))
    exclusions = list_exclusions(project, scope.get_rounds())
    if withdrawn_count := sum(exclusion["annotator"] in withdrawn_names for exclusion in exclusions):
        notes.append(f"Annotators left out, because they withdrew consent: {withdrawn_count:,}.")
    for exclusion in exclusions:
        if exclusion["annotator"] in withdrawn_names:
            continue
        name = scope.privacy.get_exported_name(project, exclusion["annotator"], is_model=False)
        if "notes" in scope.privacy.omitted_categories:
            notes.append(f"{effect}: {name}.")
        else:
            notes.append(f"{effect}: {name} ({exclusion['reason']}).")
    return notes
