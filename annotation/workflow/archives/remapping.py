"""The steps after an archive's rows are inserted: validation, ids outside foreign keys, and derived rows."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Mapping

from django.db.models import F, Model
from pydantic import TypeAdapter, ValidationError

from annotation.db.bulk import iter_batches
from annotation.models import (
    Annotator,
    Experiment,
    Item,
    Judgment,
    Layer,
    LlmJob,
    Participant,
    Project,
    Resolution,
    Revision,
    Round,
    Slot,
)
from annotation.models.layer import REASONS_LAYER, RULES_VERSION
from annotation.workflow.adjudication import outcomes
from annotation.workflow.adjudication.outcome_rules import RoundAnswers, compute_answers_digest
from annotation.workflow.archives.reader import CorruptArchiveError
from annotation.workflow.importing.pending import PendingImport
from annotation.workflow.importing.rounds import refresh_items
from annotation.workflow.llm.planning import JobOptions
from annotation.workflow.operations.recomputation import recompute_layer
from annotation.workflow.projects.project_data import get_project_rows
from modeling.config import validate_encoder_name
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, unpack_answer

REPORT_ADAPTER = TypeAdapter(dict[str, object])
# Each column of packed label keys, as (model, column, lookup of the answer's guideline version).
ANSWER_COLUMNS: list[tuple[type[Model], str, str]] = [
    (Judgment, "answer", "round__version"),
    (Judgment, "blind_answer", "round__version"),
    (Revision, "answer", "judgment__round__version"),
    (Slot, "right_answer", "round__version"),
    (Judgment, "suggestion", "round__version"),
    (Slot, "suggestion", "round__version"),
]


class IdMap:
    """Maps a table's archived ids to new ids. Both ascend, so two compact arrays and binary search are enough."""

    def __init__(self, table_name: str) -> None:
        self.table_name = table_name
        self.old_ids = array("q")
        self.new_ids = array("q")

    def add_old_id(self, old_id: int) -> None:
        if self.old_ids and old_id <= self.old_ids[-1]:
            raise CorruptArchiveError(f"the table “{self.table_name}” is out of order")
        self.old_ids.append(old_id)

    def get_new_id(self, old_id: int) -> int:
        index = bisect_left(self.old_ids, old_id)
        if index == len(self.old_ids) or self.old_ids[index] != old_id:
            raise CorruptArchiveError(f"a row refers to the {self.table_name} {old_id}, which is not there")
        return self.new_ids[index]

    def get_floor_new_id(self, old_id: int) -> int:
        """Return the new id of the last row whose old id is at most `old_id`, or 0 if there is none."""
        index = bisect_right(self.old_ids, old_id)
        return self.new_ids[index - 1] if index else 0

    def get_old_id(self, new_id: int) -> int:
        return self.old_ids[bisect_left(self.new_ids, new_id)]


def finalize_loaded_project(project: Project, id_maps: Mapping[type[Model], IdMap], pending: PendingImport) -> None:
    _validate_loaded_project(project)
    for round in get_project_rows(Round, project):
        source_round_id = round.sample.get("same_as")
        if isinstance(source_round_id, int) and source_round_id in id_maps[Round].old_ids:
            round.sample["same_as"] = id_maps[Round].get_new_id(source_round_id)
            round.save(update_fields=["sample"])
        round.update_imported_count()
    for participant in get_project_rows(Participant, project):
        participant.cursor = id_maps[Slot].get_floor_new_id(participant.cursor)
        # A removed participant keeps the original value, which covers every judgment, including future ones.
        if participant.is_active:
            participant.may_have_seen = id_maps[Judgment].get_floor_new_id(participant.may_have_seen)
        participant.save(update_fields=["cursor", "may_have_seen"])
    for layer in project.layers.all():
        _remap_answer_digests(layer, id_maps[Round], id_maps[Annotator])
        if layer.rules_version == RULES_VERSION:
            refresh_items(pending, layer, id_maps[Item].new_ids)
        else:
            recompute_layer(layer)


def _validate_loaded_project(project: Project) -> None:
    """Check the invariants that the application assumes and the database does not enforce."""
    layers = list(project.layers.all())
    if REASONS_LAYER not in [layer.name for layer in layers] or not all(layer.versions.exists() for layer in layers):
        raise CorruptArchiveError("a layer or its guideline is missing")
    label_keys_by_version = _validate_guidelines(layers)
    _validate_experiments(project)
    _validate_llm_jobs(project)
    for versioned_model in (Round, Resolution, LlmJob):
        if get_project_rows(versioned_model, project).exclude(layer=F("version__layer")).exists():
            raise CorruptArchiveError("a guideline belongs to another layer")
    for layer in layers:
        if layer.slips.exclude(expected__in=list(layer.counted_guideline.labels_by_key)).exists():
            raise CorruptArchiveError("a likely slip names a label that is not in its guideline")
    decisions = get_project_rows(Resolution, project).values_list("version", "answer", "group_members")
    for version_id, answer, group_members in decisions.iterator():
        keys = {member for key in unpack_answer(answer) for member in group_members.get(key) or [key]}
        if not label_keys_by_version[version_id].issuperset(keys):
            raise CorruptArchiveError(f"the answer “{answer[:100]}” is not in its guideline")
    for model, column, version_lookup in ANSWER_COLUMNS:
        answers = get_project_rows(model, project).order_by().values_list(version_lookup, column).distinct()
        for version_id, answer in answers:
            if not label_keys_by_version[version_id].issuperset(unpack_answer(answer)):
                raise CorruptArchiveError(f"the answer “{answer[:100]}” is not in its guideline")


def _validate_guidelines(layers: list[Layer]) -> dict[int, set[str]]:
    """Parse every version and draft. Return, by version id, its label keys that the current version also has."""
    label_keys_by_version = {}
    try:
        for layer in layers:
            # Reading the properties parses the draft and applies the label map.
            _ = layer.draft_guideline, layer.counted_guideline
            current_keys = set(layer.guideline.labels_by_key)
            for version in layer.versions.all():
                label_keys_by_version[version.pk] = current_keys.intersection(version.guideline.labels_by_key)
    except ValidationError:
        raise CorruptArchiveError("a guideline is not valid") from None
    return label_keys_by_version


def _validate_experiments(project: Project) -> None:
    try:
        for experiment in get_project_rows(Experiment, project):
            # A lead can rerun the experiment, so its options must pass the same validation as the form's.
            validate_encoder_name(experiment.config.encoder)
            REPORT_ADAPTER.validate_json(experiment.report or "{}")
    except (TypeError, ValidationError, UserError):
        raise CorruptArchiveError("an experiment is not valid") from None


def _validate_llm_jobs(project: Project) -> None:
    """A lead can resume a job, so its options must pass the same validation as the form's."""
    try:
        for job in get_project_rows(LlmJob, project):
            JobOptions(
                job.model_name, temperature=job.temperature, max_tokens=job.max_tokens, concurrency=job.concurrency
            )
            if job.is_trial:
                Guideline.model_validate_json(job.draft)
            if job.round and (job.round.version_id != job.version_id or job.round.kind != Round.Kind.MODEL):
                raise UserError
    except (ValidationError, UserError):
        raise CorruptArchiveError("a language model job is not valid") from None


def _remap_answer_digests(layer: Layer, round_ids: IdMap, annotator_ids: IdMap) -> None:
    """Recompute `Resolution.answers_seen`, which hashes round and annotator ids. A stale digest stays stale."""
    for resolutions in iter_batches(layer.resolutions.all(), 2000):
        answers_by_item = outcomes.load_round_answers(layer, [resolution.item_id for resolution in resolutions])
        for resolution in resolutions:
            new_answers = answers_by_item.get(resolution.item_id, [])
            old_answers = [_restore_old_ids(answers, round_ids, annotator_ids) for answers in new_answers]
            # The digest may cover only the first rounds, if others were added after the decision.
            new_digests = {
                compute_answers_digest(old_answers[:round_count]): compute_answers_digest(new_answers[:round_count])
                for round_count in range(len(new_answers) + 1)
            }
            resolution.answers_seen = new_digests.get(resolution.answers_seen, resolution.answers_seen)
        Resolution.objects.bulk_update(resolutions, ["answers_seen"], batch_size=200)


def _restore_old_ids(round_answers: RoundAnswers, round_ids: IdMap, annotator_ids: IdMap) -> RoundAnswers:
    return round_answers._replace(
        round=Round(pk=round_ids.get_old_id(round_answers.round.pk)),
        answers={annotator_ids.get_old_id(pk): answer for pk, answer in round_answers.answers.items()},
    )
