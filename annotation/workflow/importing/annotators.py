"""Matching the annotator names in the files to the project's annotators."""

import hmac
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

from django.db.models import Exists, OuterRef

from annotation.db.bulk import dump_json, insert_rows, iter_batches
from annotation.formats.corpus import Corpus
from annotation.formats.limits import MAX_ANNOTATORS, MAX_NAME_LENGTH
from annotation.models import Annotator, Judgment, Project, Round
from annotation.workflow.importing.errors import ImportErrorCollector
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.pending import PendingImport, ProjectChangedError, WriteSteps
from annotation.workflow.importing.report import ImportReport
from annotation.workflow.importing.undo_log import UndoLog
from taxonomy.errors import Message, OptionName, UserError

ANNOTATOR_FIELDS = ("name", "is_model", "group", "exclusion", "attributes", "is_anonymous")
BATCH_SIZE = 2000


@dataclass(slots=True)
class PlannedAnnotator:
    """The state of an annotator after the import."""

    # The index in `AnnotatorPlan.planned_annotators`. Planned judgments use it, because a new annotator has no `pk`.
    index: int
    name: str
    is_model: bool = False
    group: str = ""
    exclusion: str = ""
    attributes: dict[str, Any] = field(default_factory=dict)
    is_anonymous: bool = False
    # 0 for a new annotator.
    pk: int = 0
    # The number of judgments in the imported files.
    judgment_count: int = 0
    # Field name -> stored value, for the fields that the import changes.
    previous_values: dict[str, object] = field(default_factory=dict)


class AnnotatorPlan:
    """All stored annotators of the project, followed by those that the import adds."""

    def __init__(
        self, project: Project, report: ImportReport, errors: ImportErrorCollector, options: ImportOptions
    ) -> None:
        self.project = project
        self.report = report
        self.errors = errors
        self.options = options
        # Normalized name -> name as written in `options.models`.
        self.model_names = {_normalize_annotator_name(name.strip()): name for name in options.models}
        self.matched_model_names: set[str] = set()
        self.stored_annotators = Annotator.objects.filter(project=project.pk)
        rows = self.stored_annotators.order_by("pk").values_list(*ANNOTATOR_FIELDS, "pk")
        self.planned_annotators = [PlannedAnnotator(index, *row) for index, row in enumerate(rows)]
        self.annotators_by_name = {annotator.name: annotator for annotator in self.planned_annotators}
        # “Ana” and “ana” are one annotator. The order is reversed so that the oldest spelling takes precedence.
        self.annotators_by_normalized_name = {
            _normalize_annotator_name(annotator.name): annotator for annotator in reversed(self.planned_annotators)
        }
        # The number in the name of the last placeholder that `add_anonymous_annotator` tried.
        self.anonymous_name_number = 0

    def list_anonymous_annotators(self, round: Round, is_model: bool) -> list[PlannedAnnotator]:
        """Return the stored placeholders that hold anonymous votes in `round`."""
        if not round.pk:
            return []
        has_judgment = Exists(Judgment.objects.filter(annotator=OuterRef("pk"), round=round.pk))
        placeholders = self.stored_annotators.filter(has_judgment, is_anonymous=True, is_model=is_model)
        placeholder_ids = set(placeholders.values_list("pk", flat=True))
        return [annotator for annotator in self.planned_annotators if annotator.pk in placeholder_ids]

    def add_anonymous_annotator(self, is_model: bool) -> PlannedAnnotator:
        while True:
            self.anonymous_name_number += 1
            name = f"(anonymous {self.anonymous_name_number})"
            if not self._find_by_name(name):
                break
        annotator = self._add_annotator(name, is_model, exclusion="")
        annotator.is_anonymous = True
        return annotator

    def get_names_in_other_rounds(self, round: Round) -> set[str]:
        """Return the names of the annotators that have judgments in the layer, but none in `round`."""
        judgments = Judgment.objects.filter(annotator=OuterRef("pk"))
        in_other_round = Exists(judgments.filter(round__layer=round.layer_id).exclude(round=round.pk))
        in_this_round = Exists(judgments.filter(round=round.pk))
        annotators = self.stored_annotators.filter(in_other_round).exclude(in_this_round)
        return set(annotators.values_list("name", flat=True))

    def resolve_annotator(
        self, corpus: Corpus, name_in_file: str, round: Round, reserved_names: set[str], is_model: bool
    ) -> PlannedAnnotator:
        """Find or add the annotator for `name_in_file`. A name in `reserved_names` gets the round's name as prefix."""
        name = self._compute_pseudonym(name_in_file) if corpus.needs_pseudonyms else name_in_file
        annotator = self._find_by_name(name)
        if annotator and annotator.is_anonymous:
            raise UserError(f"The annotator name “{name}” is reserved for anonymous votes. Rename it in the file.")
        if annotator and annotator.name in reserved_names:
            name = f"{round.name}/{name}"[:MAX_NAME_LENGTH]
            annotator = self._find_by_name(name)
            self.report.renamed_annotators += 1

        normalized_names = {_normalize_annotator_name(name_in_file), _normalize_annotator_name(name)}
        matched_names = normalized_names & self.model_names.keys()
        self.matched_model_names |= matched_names
        is_model = is_model or self.options.by_model or bool(matched_names)

        if annotator is None:
            annotator = self._add_annotator(name, is_model, exclusion=corpus.exclusions.get(name_in_file, ""))
        if is_model and not annotator.is_model:
            message = f"“{name}” is a person in this project, so it cannot also be a model. Rename it in the file."
            self.errors.add_error(corpus.full_name, "", message)
        # A file of judgments sets the group of new annotators only: a lead may have edited that of a stored one.
        if not annotator.pk and not annotator.group:
            annotator.group = corpus.groups.get(name_in_file, "")
        return annotator

    def get_or_add_placeholder(self, name: str) -> PlannedAnnotator:
        """Return the annotator `name`, which represents authors that the files do not identify."""
        if name not in self.annotators_by_name:
            placeholder = PlannedAnnotator(len(self.planned_annotators), name)
            self.planned_annotators.append(placeholder)
            self.annotators_by_name[name] = placeholder
        return self.annotators_by_name[name]

    def apply_attributes(self, corpora: list[Corpus]) -> None:
        """Merge the files' annotator attributes into the plan. Call it after all judgments are planned."""
        withdrawn_ids = self._load_withdrawn_ids()
        for corpus in corpora:
            matched_count = 0
            for name, attributes in corpus.attributes.items():
                annotator = self._find_by_name(name) or self._find_by_name(self._compute_pseudonym(name))
                if annotator and not annotator.is_anonymous and annotator.pk not in withdrawn_ids:
                    self._merge_attributes(annotator, corpus.groups.get(name, ""), attributes)
                    matched_count += 1
            self.report.described_annotators += matched_count
            self.report.unknown_annotators += len(corpus.attributes) - matched_count
            if corpus.attributes and not matched_count and not self.errors:
                message = Message(
                    "unknown_annotators",
                    "None of its annotators is in the project. Import their judgments first, or with it."
                    " If its rows are judgments, name $id and $label.",
                    id=OptionName("id"),
                    label=OptionName("label"),
                )
                self.errors.add_error(corpus.full_name, "", message)

    def report_unmatched_model_names(self) -> None:
        # After another error, the annotator may just be in a row that was not planned.
        if self.errors:
            return
        for normalized_name in sorted(self.model_names.keys() - self.matched_model_names):
            message = Message(
                "unknown_model",
                "The files have no annotator “$name”. Check $model.",
                name=self.model_names[normalized_name],
                model=OptionName("model"),
            )
            self.errors.add_general_error(message)

    def store_new_annotators(self, pending: PendingImport, undo_log: UndoLog) -> WriteSteps:
        """Insert the new annotators, and set their `pk`."""
        new_annotators = [annotator for annotator in self.planned_annotators if not annotator.pk]
        for batch in iter_batches(new_annotators, BATCH_SIZE):
            stored_batch = self.stored_annotators.filter(name__in=[annotator.name for annotator in batch])
            # A member with the same name may have joined.
            if stored_batch.exists():
                raise ProjectChangedError
            insert_rows(Annotator, ("project_id", *ANNOTATOR_FIELDS), map(self._build_row, batch))
            ids_by_name = dict(stored_batch.values_list("name", "pk"))
            for annotator in batch:
                annotator.pk = ids_by_name[annotator.name]
                annotator.previous_values.clear()
            annotator_ids = [annotator.pk for annotator in batch]
            pending.add_undo_record({"new_annotators": annotator_ids})
            undo_log.setdefault("new_annotators", []).extend(annotator_ids)
            yield "Storing annotators", 0

    def store_changed_annotators(self, undo_log: UndoLog) -> None:
        changed_annotators = [annotator for annotator in self.planned_annotators if annotator.previous_values]
        if not changed_annotators:
            return
        withdrawn_ids = self._load_withdrawn_ids()
        changed_annotators = [annotator for annotator in changed_annotators if annotator.pk not in withdrawn_ids]
        undo_log["annotators"] = {str(annotator.pk): annotator.previous_values for annotator in changed_annotators}
        insert_rows(
            Annotator,
            ("project_id", *ANNOTATOR_FIELDS),
            map(self._build_row, changed_annotators),
            conflict_columns=("project_id", "name"),
            update_columns=("group", "attributes"),
        )

    def _load_withdrawn_ids(self) -> set[int]:
        return set(self.stored_annotators.exclude(withdrawn_at=None).values_list("pk", flat=True))

    def _build_row(self, annotator: PlannedAnnotator) -> tuple[Any, ...]:
        return (
            self.project.pk,
            annotator.name,
            annotator.is_model,
            annotator.group,
            annotator.exclusion,
            dump_json(annotator.attributes),
            annotator.is_anonymous,
        )

    def _add_annotator(self, name: str, is_model: bool, exclusion: str) -> PlannedAnnotator:
        if len(self.planned_annotators) >= MAX_ANNOTATORS:
            raise UserError(
                Message(
                    "too_many_annotators",
                    "There are more than $max_annotators annotators. Check $annotator.",
                    max_annotators=f"{MAX_ANNOTATORS:,}",
                    annotator=OptionName("annotator"),
                )
            )
        annotator = PlannedAnnotator(len(self.planned_annotators), name, is_model, exclusion=exclusion)
        self.planned_annotators.append(annotator)
        self.annotators_by_name[name] = annotator
        self.annotators_by_normalized_name[_normalize_annotator_name(name)] = annotator
        return annotator

    def _merge_attributes(self, annotator: PlannedAnnotator, group: str, attributes: dict[str, Any]) -> None:
        """Add missing values. The file's values overwrite existing ones only with `options.update`."""
        overwritten_values = {"group": group or annotator.group, "attributes": annotator.attributes | attributes}
        preserved_values = {"group": annotator.group or group, "attributes": attributes | annotator.attributes}
        new_values = overwritten_values if self.options.update else preserved_values
        if new_values != overwritten_values:
            self.report.kept_attributes += 1
        for field_name, new_value in new_values.items():
            old_value = getattr(annotator, field_name)
            if new_value != old_value:
                annotator.previous_values.setdefault(field_name, old_value)
                setattr(annotator, field_name, new_value)

    def _find_by_name(self, name: str) -> PlannedAnnotator | None:
        if name in self.annotators_by_name:
            return self.annotators_by_name[name]
        return self.annotators_by_normalized_name.get(_normalize_annotator_name(name))

    def _compute_pseudonym(self, name: str) -> str:
        """An HMAC of `name`: stable across imports into this project, and unlinkable without the project's salt."""
        digest = hmac.digest(self.project.salt.encode(), _normalize_annotator_name(name).encode(), "sha256")
        return f"worker-{digest.hex()[:10]}"


def _normalize_annotator_name(name: str) -> str:
    return normalize("NFC", name).casefold()
