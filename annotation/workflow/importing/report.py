"""The report of an import: its counts, summary and notes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self, cast

from annotation.formats.corpus import Corpus
from annotation.models import Transfer
from annotation.workflow.formatting import format_count
from annotation.workflow.importing.errors import format_truncated_list
from annotation.workflow.importing.result import FileReport, ImportCounts, ImportResult
from taxonomy.errors import Message, OptionName, serialize_message

MAX_REPEATS_LISTED = 3
# These templates and `NOTE_TEMPLATES` are keyed by the name of the count that they report.
EFFECT_TEMPLATES = {
    "overruled_decisions": "Final labels left out, since a lead has decided otherwise or withdrawn them: $count.",
    "changed_finals": "Final labels that the new answers replaced or left unresolved: $count.",
    "contradicted_finals": "Final labels that stand, although the new answers differ: $count.",
    "reopened_decisions": "Decisions that stand, but are back in the adjudication queue with the new answers: $count.",
}
EXISTING_ANSWERS_WARNING = (
    "The layer already has answers. The new ones may replace its final labels, even those of the team’s"
    " rounds, but no lead’s decision. The result says how many, and undoing the import gives them back."
)
SCALE_NOTE = Message(
    "may_be_scale",
    "The labels are numbers, and count as unordered categories. If they are ratings, import with $shape.",
    shape=OptionName("shape", "scale"),
)
NOTE_TEMPLATES = {
    **EFFECT_TEMPLATES,
    "known_items": "Items already stored, and not doubled: $count.",
    "known_judgments": "Judgments already stored, and not doubled: $count.",
    "known_decisions": "Final labels already decided, and not doubled: $count.",
    "revised_decisions": "Decisions of an earlier import that are replaced: $count.",
    "unanswered_decisions": "Final labels left out, since their items have no answers to decide between: $count.",
    "anonymous_judgments": (
        "Anonymous votes, which count toward levels, Fleiss’ kappa and alpha, but not toward Cohen’s kappa or"
        " competence: $count."
    ),
    "revised_judgments": "Stored answers revised: $count.",
    "completed_items": "Stored items that gain a text, a split, context or metadata: $count.",
    "replaced_items": "Stored items whose metadata or context is replaced, which cannot be undone: $count.",
    "erased_items": "Items whose texts were erased, and stay out: $count.",
    "duplicate_texts": "Duplicates of another item's text, kept as items of their own: $count.",
    "textless_items": "Items with no text, which count for agreement but cannot be labelled: $count.",
    "kept_metadata": "Items whose stored metadata differs and is kept (replace it with $update): $count.",
    "blank_answers": "Cells whose spelling means no answer, left out: $count.",
    "renamed_annotators": "Columns named as in another round, and taken for other people: $count.",
    "described_annotators": "Annotators with attributes or a group: $count.",
    "unknown_annotators": "Rows of attributes left out, since the project has no such annotator: $count.",
    "kept_attributes": "Annotators whose stored attributes differ and are kept (replace them with $update): $count.",
}


@dataclass
class ImportReport:
    project: str
    layer: str
    files: list[FileReport]
    # Description of the input that the readers skipped -> count.
    skipped_counts: Counter[str]
    has_pseudonyms: bool
    # The files that were decoded as Windows-1252 by guess.
    guessed_encoding_files: list[str]
    unread_sheet_notes: list[str]
    dry_run: bool = True
    # True if the import adds answers to stored items in a layer that already has outcomes.
    may_change_final_labels: bool = False

    # One field for each key of `ImportCounts`. `known_*` counts what was already stored.
    changed_finals: int = 0
    contradicted_finals: int = 0
    reopened_decisions: int = 0
    new_items: int = 0
    known_items: int = 0
    completed_items: int = 0
    replaced_items: int = 0
    erased_items: int = 0
    duplicate_texts: int = 0
    textless_items: int = 0
    kept_metadata: int = 0
    new_judgments: int = 0
    anonymous_judgments: int = 0
    known_judgments: int = 0
    revised_judgments: int = 0
    repeated_judgments: int = 0
    blank_answers: int = 0
    new_decisions: int = 0
    known_decisions: int = 0
    revised_decisions: int = 0
    overruled_decisions: int = 0
    unanswered_decisions: int = 0
    annotators: int = 0
    renamed_annotators: int = 0
    described_annotators: int = 0
    unknown_annotators: int = 0
    kept_attributes: int = 0

    # The first `MAX_REPEATS_LISTED` repeated judgments, each as "ANNOTATOR on ITEM_KEY".
    repeats: list[str] = field(default_factory=list)
    # The label keys, if the layer's guideline was inferred from the files.
    new_labels: list[str] = field(default_factory=list)
    # See `LabelPlan.may_be_scale`.
    may_be_scale: bool = False
    # None until the import is stored.
    transfer: Transfer | None = None

    @classmethod
    def from_corpora(cls, corpora: list[Corpus], project: str, layer: str) -> Self:
        return cls(
            project=project,
            layer=layer,
            files=[
                FileReport(name=corpus.full_name, layout=corpus.layout, columns=dict(corpus.column_roles))
                for corpus in corpora
            ],
            skipped_counts=sum((corpus.skipped_counts for corpus in corpora), Counter[str]()),
            has_pseudonyms=any(corpus.needs_pseudonyms for corpus in corpora),
            guessed_encoding_files=[corpus.name for corpus in corpora if corpus.is_encoding_guessed],
            unread_sheet_notes=[_build_unread_sheets_note(corpus) for corpus in corpora if corpus.unread_sheets],
        )

    def add_repeat(self, annotator_name: str, item_key: str) -> None:
        self.repeated_judgments += 1
        if len(self.repeats) < MAX_REPEATS_LISTED:
            self.repeats.append(f"{annotator_name} on {item_key}")

    def format_summary(self) -> str:
        items = format_count(self.new_items, "new item")
        judgments = format_count(self.new_judgments, "new judgment")
        if self.new_judgments:
            if self.anonymous_judgments == self.new_judgments:
                judgments = format_count(self.new_judgments, "anonymous vote")
            else:
                judgments += f" by {format_count(self.annotators, 'annotator')}"
            judgments += f" in the layer “{self.layer}”"
        content = judgments if self.new_judgments and not self.new_items else f"{items} and {judgments}"
        if self.new_decisions:
            decisions = f"{format_count(self.new_decisions, 'final label')} as decided"
            if self.new_judgments or self.new_items:
                content += f", with {decisions}"
            else:
                content = f"{decisions} in the layer “{self.layer}”"
        elif self.described_annotators and not self.new_judgments and not self.new_items:
            content = f"the attributes of {format_count(self.described_annotators, 'annotator')}"
        verb = "Would import" if self.dry_run else "Imported"
        return f"{verb} {content}."

    def format_counts(self, templates: dict[str, str]) -> list[str]:
        """Return a note for each non-zero count that is a key of `templates`."""
        return [
            _build_count_note(count_name, template, getattr(self, count_name))
            for count_name, template in templates.items()
            if getattr(self, count_name)
        ]

    def format_notes(self, with_labels: bool = True) -> list[str]:
        notes = []
        if self.new_labels and with_labels:
            notes.append(f"Labels found: {format_truncated_list(self.new_labels)}.")
        if self.may_be_scale and with_labels:
            notes.append(SCALE_NOTE)
        if self.dry_run and self.may_change_final_labels:
            notes.append(EXISTING_ANSWERS_WARNING)
        notes += self.format_counts(NOTE_TEMPLATES)
        if self.repeats:
            notes.append(
                f"Repeated answers by one annotator on one item: {self.repeated_judgments:,}"
                f" ({'; '.join(self.repeats)}). All are stored, and the first counts."
            )
        notes += [f"{description}, left out: {count:,}." for description, count in self.skipped_counts.items()]
        if self.guessed_encoding_files:
            notes.append(
                Message(
                    "guessed_encoding",
                    "Read as Windows-1252: $names. If its letters look wrong, name another with $encoding.",
                    names=format_truncated_list(self.guessed_encoding_files, limit=5),
                    encoding=OptionName("encoding"),
                )
            )
        notes += self.unread_sheet_notes
        if self.has_pseudonyms:
            notes.append("Worker ids are replaced by pseudonyms, and are not stored.")
        has_judgments = self.new_judgments or self.known_judgments or self.revised_judgments
        has_decisions = self.new_decisions or self.known_decisions or self.overruled_decisions
        if not (has_judgments or has_decisions or self.described_annotators):
            notes.append(
                Message(
                    "no_labels_found",
                    "No labels were found. If there are some, name their columns with $label or $wide.",
                    label=OptionName("label"),
                    wide=OptionName("wide"),
                )
            )
        return notes

    def to_result(self) -> ImportResult:
        # The schema selects the keys, so a renamed field raises AttributeError instead of changing the format.
        counts = {count_name: getattr(self, count_name) for count_name in ImportCounts.__annotations__}
        return ImportResult(
            layer=self.layer,
            summary=self.format_summary(),
            notes=[serialize_message(note) for note in self.format_notes()],
            counts=cast("ImportCounts", counts),
            files=self.files,
            dry_run=self.dry_run,
        )


def _build_unread_sheets_note(corpus: Corpus) -> str:
    return Message(
        "unread_sheets",
        "Sheets of $file_name that were not read: $sheet_names. Choose one with $sheet.",
        file_name=corpus.name,
        sheet_names=", ".join(corpus.unread_sheets[:10]),
        sheet=OptionName("sheet"),
    )


def _build_count_note(code: str, template: str, count: int) -> str:
    message = Message(code, template, count=f"{count:,}", update=OptionName("update"))
    # A note without an option is the same on every interface, so it is stored as plain text.
    return message if "$update" in template else str(message)
