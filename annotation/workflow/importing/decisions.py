"""Importing a column of final labels as resolutions."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from annotation.db.bulk import INSERT_BATCH_SIZE, build_id_list_sql, iter_batches
from annotation.formats.corpus import Corpus
from annotation.formats.options import ColumnRole
from annotation.models import Layer, Resolution
from annotation.workflow import audit
from annotation.workflow.adjudication import outcomes, referrals
from annotation.workflow.adjudication.outcome_rules import compute_answers_digest
from annotation.workflow.formatting import format_count
from annotation.workflow.guidelines import drafts
from annotation.workflow.importing.judgments import JudgmentPlan
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.pending import PendingImport, WriteSteps
from annotation.workflow.importing.rounds import get_item_batch_size
from annotation.workflow.importing.undo_log import UndoLog
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.guideline import pack_answer, unpack_answer

# The name of the placeholder annotator that is `decided_by` in imported resolutions.
IMPORT_ADJUDICATOR_NAME = "An imported file"
BATCH_SIZE = 2000


class ImportedFinalLabel(NamedTuple):
    answer: str
    corpus: Corpus
    location: str


class DecisionState(Enum):
    """The relation of an imported final label to the item's stored resolutions."""

    # The item has no active resolution.
    NEW = auto()
    # The active resolution has the same answer.
    UNCHANGED = auto()
    # The active resolution is from an earlier import, and has another answer.
    CHANGED = auto()
    # A lead decided on another answer, or undid an imported resolution with this answer.
    OVERRULED = auto()


class DecisionPlan:
    def __init__(self, corpora: list[Corpus], judgment_plan: JudgmentPlan, options: ImportOptions) -> None:
        self.judgment_plan = judgment_plan
        self.label_plan = judgment_plan.label_plan
        self.item_plan = judgment_plan.item_plan
        self.annotator_plan = judgment_plan.annotator_plan
        self.report = judgment_plan.report
        self.errors = judgment_plan.errors
        self.options = options
        self.states_to_store = [DecisionState.NEW]
        if options.update:
            self.states_to_store.append(DecisionState.CHANGED)
        # Keyed by item index.
        self.final_labels: dict[int, ImportedFinalLabel] = {}

        expects_final_column = any(role == ColumnRole.FINAL for _, role in options.named_columns)
        if expects_final_column and not self.errors and not any(map(_find_final_column, corpora)):
            message = "Final labels are read from a plain table's column, and these files have none."
            self.errors.add_general_error(message)
        if self.label_plan.guideline:
            for corpus in corpora:
                self._read_final_labels(corpus)
        if any(corpus.final_labels for corpus in corpora) and not self.errors:
            self._drop_unanswered_items()
            self._validate_decisions()

    def start_undo_log(self, layer: Layer, undo_log: UndoLog) -> None:
        if self.report.new_decisions:
            undo_log["layer"] = layer.pk
            undo_log["decisions"] = str(uuid.uuid4())

    def store_decisions(self, pending: PendingImport, layer: Layer, undo_log: UndoLog) -> set[int]:
        """Create the resolutions. Return the ids of their items, whose outcomes the caller must refresh."""
        if "decisions" not in undo_log:
            return set()
        # A lead may have adjudicated since the plan was computed. None can while the import is pending.
        item_ids = self.item_plan.item_ids
        states = self._classify_decisions(item_ids)
        self._update_report(states)
        finals_by_item_id = {
            item_ids[item_index]: self.final_labels[item_index]
            for item_index, state in states.items()
            if state in self.states_to_store
        }
        pending.write_batches(self._insert_resolutions(layer, finals_by_item_id, undo_log["decisions"]))
        return set(finals_by_item_id)

    def publish_decisions(self, layer: Layer, undo_log: UndoLog) -> None:
        """Make the changes that follow from the resolutions and cannot be reverted."""
        if "decisions" not in undo_log:
            return
        referrals.close_decided_referrals(layer)
        # An extra round's slots may have closed.
        outcomes.refresh_outcomes(layer, set(layer.referrals.exclude(asked=None).values_list("item_id", flat=True)))
        drafts.remove_stale_cases(layer=layer)
        detail = f"Imported {format_count(self.report.new_decisions, 'decision')} in {layer.name}"
        audit.record_action(layer.project_id, audit.Action.ADJUDICATION, detail)

    def _insert_resolutions(
        self, layer: Layer, finals_by_item_id: dict[int, ImportedFinalLabel], batch_id: str
    ) -> WriteSteps:
        # The reason names the column, not the file: a file name may identify a person.
        get_reason = cache(lambda corpus: f"From its column {_find_final_column(corpus)}.")
        adjudicator = self.annotator_plan.get_or_add_placeholder(IMPORT_ADJUDICATOR_NAME)
        for batch_item_ids in iter_batches(finals_by_item_id, min(INSERT_BATCH_SIZE, get_item_batch_size(layer))):
            round_answers = outcomes.load_round_answers(layer, batch_item_ids)
            Resolution.objects.bulk_create(
                Resolution(
                    layer=layer,
                    version=layer.version,
                    item_id=item_id,
                    answer=finals_by_item_id[item_id].answer,
                    reason=get_reason(finals_by_item_id[item_id].corpus),
                    answers_seen=compute_answers_digest(round_answers.get(item_id, [])),
                    decided_by_id=adjudicator.pk,
                    batch=batch_id,
                )
                for item_id in batch_item_ids
            )
            yield "Storing decisions", 1

    def _read_final_labels(self, corpus: Corpus) -> None:
        parse_answer = cache(self._parse_answer)
        item_indexes = self.item_plan.indexes_by_corpus[corpus]
        for record_index, spellings, location in corpus.final_labels:
            try:
                answer = parse_answer(spellings)
            except UserError as error:
                self.errors.add_error(corpus.full_name, location, error.message)
                continue
            if not answer:
                continue
            final_label = ImportedFinalLabel(answer, corpus, location)
            first_label = self.final_labels.setdefault(item_indexes[record_index], final_label)
            if first_label.answer != answer:
                message = (
                    f"The item “{corpus.items.keys[record_index]}” has another final label"
                    f" at {first_label.corpus.full_name}, {first_label.location}."
                )
                self.errors.add_error(corpus.full_name, location, message)

    def _parse_answer(self, spellings: tuple[str, ...]) -> str:
        guideline = self.label_plan.guideline
        assert guideline
        keys = self.label_plan.resolve_label_keys(spellings)
        if not keys:
            return ""
        return pack_answer(guideline.validate_answer(guideline.resolve_merged_labels(tuple(keys))))

    def _drop_unanswered_items(self) -> None:
        """Drop the final labels of items without judgments: they would be in no round, statistic or experiment."""
        answered_indexes = self.judgment_plan.get_answered_item_indexes()
        layer = self.label_plan.layer
        # The remaining items may have judgments in rounds that the import does not change.
        indexes_by_id = {self.item_plan.item_ids[index]: index for index in self.final_labels.keys() - answered_indexes}
        if layer and indexes_by_id:
            stored_outcomes = layer.outcomes.filter(item__in=build_id_list_sql(indexes_by_id))
            for item_id in stored_outcomes.values_list("item_id", flat=True):
                answered_indexes.add(indexes_by_id[item_id])
        self.report.unanswered_decisions = len(self.final_labels.keys() - answered_indexes)
        self.final_labels = {index: final for index, final in self.final_labels.items() if index in answered_indexes}
        if not self.final_labels and (self.report.unanswered_decisions or not self.label_plan.guideline):
            message = Message(
                "decisions_without_answers",
                "A final label decides between answers, and these items have none in “$layer_name”."
                " Name the annotators’ columns with $wide. Labels that stand alone come in with $label.",
                layer_name=self.label_plan.layer_name,
                wide=OptionName("wide"),
                label=OptionName("label"),
            )
            self.errors.add_general_error(message)

    def _validate_decisions(self) -> None:
        states = self._classify_decisions(self.item_plan.item_ids)
        self._update_report(states)
        for item_index, state in states.items():
            if state == DecisionState.CHANGED and not self.options.update:
                message = Message(
                    "changed_decision",
                    "An earlier import decided on another final label. Replace it with $update.",
                    update=OptionName("update"),
                )
                final_label = self.final_labels[item_index]
                self.errors.add_error(final_label.corpus.full_name, final_label.location, message)

        contributors = [annotator for annotator in self.annotator_plan.planned_annotators if annotator.judgment_count]
        has_only_models = bool(contributors) and all(annotator.is_model for annotator in contributors)
        if self.final_labels and (self.options.by_model or has_only_models):
            message = Message(
                "model_decisions",
                "A decision counts as people’s work, and these annotators are models."
                " Import a model’s final labels as its answers, in a new $round.",
                round=OptionName("round"),
            )
            self.errors.add_general_error(message)
        if self.report.new_decisions:
            self.annotator_plan.get_or_add_placeholder(IMPORT_ADJUDICATOR_NAME)

    def _update_report(self, states: dict[int, DecisionState]) -> None:
        state_counts = Counter(states.values())
        report = self.report
        report.new_decisions = sum(state_counts[state] for state in self.states_to_store)
        report.revised_decisions = report.new_decisions - state_counts[DecisionState.NEW]
        report.known_decisions = state_counts[DecisionState.UNCHANGED]
        report.overruled_decisions = state_counts[DecisionState.OVERRULED]

    def _classify_decisions(self, item_ids: Sequence[int]) -> dict[int, DecisionState]:
        """Return the state of each final label, keyed by item index."""
        layer = self.label_plan.layer
        states = {}
        for item_indexes in iter_batches(self.final_labels, BATCH_SIZE):
            resolutions_by_item_id: defaultdict[int, list[Resolution]] = defaultdict(list)
            if layer:
                resolutions = layer.resolutions.filter(item__in=[item_ids[index] for index in item_indexes])
                for resolution in resolutions.select_related("decided_by").order_by("pk"):
                    resolutions_by_item_id[resolution.item_id].append(resolution)
            for index in item_indexes:
                history = resolutions_by_item_id[item_ids[index]]
                states[index] = self._classify_decision(self.final_labels[index].answer, history)
        return states

    def _classify_decision(self, answer: str, history: list[Resolution]) -> DecisionState:
        """`history` is the item's resolutions, oldest first, including those that were undone."""
        guideline = self.label_plan.guideline
        assert guideline
        matching_resolutions = [
            resolution for resolution in history if resolution.convert_answer(guideline) == unpack_answer(answer)
        ]
        active_resolution = next((resolution for resolution in reversed(history) if not resolution.undone_at), None)
        if active_resolution in matching_resolutions:
            return DecisionState.UNCHANGED
        if any(resolution.undone_at and _is_imported(resolution) for resolution in matching_resolutions):
            return DecisionState.OVERRULED
        if active_resolution is None:
            return DecisionState.NEW
        return DecisionState.CHANGED if _is_imported(active_resolution) else DecisionState.OVERRULED


def _is_imported(resolution: Resolution) -> bool:
    return resolution.decided_by.name == IMPORT_ADJUDICATOR_NAME


def _find_final_column(corpus: Corpus) -> str:
    return next((column for column, role in corpus.column_roles.items() if role == ColumnRole.FINAL), "")
