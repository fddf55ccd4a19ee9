"""Validating the files' judgments against the layer's guideline and the stored answers."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache, partial
from itertools import groupby
from typing import Final, NamedTuple

from annotation.db.bulk import iter_raw_batches
from annotation.formats import ImportProgressCallback
from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus, JudgmentDetails, JudgmentTuple
from annotation.formats.options import ColumnRole
from annotation.formats.spool import Spool
from annotation.models import Round
from annotation.workflow.formatting import format_count
from annotation.workflow.importing.annotators import AnnotatorPlan, PlannedAnnotator
from annotation.workflow.importing.anonymous_votes import AnonymousVoteAssigner, PlaceholderPool
from annotation.workflow.importing.conflict_advice import describe_file_conflict, describe_stored_conflict
from annotation.workflow.importing.errors import ImportErrorCollector
from annotation.workflow.importing.items import PREVIEW_ITEM_COUNT, ItemPlan
from annotation.workflow.importing.labels import LabelPlan
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.report import ImportReport
from annotation.workflow.importing.rounds import NewJudgmentRow, RevisedJudgmentRow, RoundPlan
from annotation.workflow.items.redaction import ERASED_PLACEHOLDER, TextRedactor
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.guideline import Shape, pack_answer
from taxonomy.highlights import Highlight

DEFAULT_ROUND_NAME = "import"
MAX_ROUND_NAME_LENGTH = 100
MAX_ROUNDS = 1000
# The index of the `JudgmentDetails` in a `JudgmentTuple`.
DETAILS_INDEX: Final = 4
# cell = item_index * CELL_KEY_STRIDE + annotator_index. An integer key takes a third of the memory of a tuple.
CELL_KEY_STRIDE = 1_000_003
# `cell` for an annotator's first answer on an item, and (cell, repeat) for a repeated one.
CellKey = int | tuple[int, int]


class ParsedAnswer(NamedTuple):
    # The output of `pack_answer`. "" for a skip, a blank or an invalid answer.
    packed: str
    # None for a stored answer.
    source: Corpus | None = None
    error_message: str = ""


class ConflictSource(Enum):
    """The origin of the earlier answer that an imported answer contradicts."""

    DATABASE = auto()
    OTHER_FILE = auto()


@dataclass(eq=False)
class TargetRound:
    round_plan: RoundPlan
    # The stored answers on the import's items, overwritten by the files' answers as they are validated.
    answers: dict[CellKey, ParsedAnswer] = field(default_factory=dict)
    # Keyed by `is_model`.
    placeholder_pools: dict[bool, PlaceholderPool] = field(default_factory=dict)


class JudgmentPlan:
    def __init__(
        self,
        label_plan: LabelPlan,
        item_plan: ItemPlan,
        annotator_plan: AnnotatorPlan,
        report: ImportReport,
        errors: ImportErrorCollector,
        options: ImportOptions,
    ) -> None:
        self.label_plan = label_plan
        self.item_plan = item_plan
        self.annotator_plan = annotator_plan
        self.report = report
        self.errors = errors
        self.round_name = options.round_name.strip()
        self.update = options.update
        # Keyed by the case-folded round name.
        self.target_rounds: dict[str, TargetRound] = {}
        # The indexes of the annotators that have new judgments.
        self.contributor_indexes: set[int] = set()
        # Item index -> packed answers, for the items in the preview.
        self.preview_answers: dict[int, list[str]] = defaultdict(list)

    def add_corpus(self, corpus: Corpus, progress: ImportProgressCallback) -> None:
        validators: dict[TargetRound, _JudgmentValidator] = {}
        processed_count = 0
        try:
            for batch in corpus.judgments.iterate_batches():
                processed_count += len(batch)
                progress(f"Checking {corpus.name}", processed_count / len(corpus.judgments))
                for round_name, group in groupby(batch, key=self._get_round_name):
                    judgments = list(group)
                    target = self._get_target_round(round_name or DEFAULT_ROUND_NAME, judgments[0][DETAILS_INDEX])
                    if target not in validators:
                        validators[target] = _JudgmentValidator(self, corpus, target)
                    validators[target].add_judgments(judgments)
            for validator in validators.values():
                validator.add_deferred_anonymous_votes()
                validator.report_conflicts()
        except UserError as error:
            self.errors.add_error(corpus.full_name, "", error.message)
        annotators = self.annotator_plan.planned_annotators
        self.report.annotators = sum(not annotators[index].is_anonymous for index in self.contributor_indexes)

    def get_answered_item_indexes(self) -> set[int]:
        """Return the indexes of the items that have an answer in the import's rounds. Repeats do not count."""
        return {
            cell_key // CELL_KEY_STRIDE
            for target in self.target_rounds.values()
            for cell_key, answer in target.answers.items()
            if answer.packed and isinstance(cell_key, int)
        }

    def finish_planning(self) -> list[RoundPlan]:
        """Return the plans of the rounds that change."""
        round_plans = [target.round_plan for target in self.target_rounds.values()]
        # Free the `answers` dicts, which have an entry for each judgment.
        self.target_rounds.clear()
        return [plan for plan in round_plans if plan.new_rows or plan.revised_rows]

    def _get_round_name(self, judgment: JudgmentTuple) -> str:
        return self.round_name or judgment[DETAILS_INDEX].round

    def _get_target_round(self, name: str, details: JudgmentDetails) -> TargetRound:
        if len(name) > MAX_ROUND_NAME_LENGTH:
            raise UserError(f"A round's name has at most {MAX_ROUND_NAME_LENGTH} characters, not {len(name):,}.")
        if len(self.target_rounds) > MAX_ROUNDS:
            raise UserError(f"An import has at most {MAX_ROUNDS:,} rounds, and these files have more.")
        folded_name = name.casefold()
        if folded_name in self.target_rounds:
            return self.target_rounds[folded_name]

        layer = self.label_plan.layer
        stored_rounds = layer.rounds.all() if layer else ()
        round = next((stored for stored in stored_rounds if stored.name.casefold() == folded_name), None)
        if round is None:
            kind = details.round_kind if details.round_kind and not self.round_name else Round.Kind.IMPORT
            round = Round(layer_id=layer.pk if layer else None, name=name, kind=kind)
        target = TargetRound(RoundPlan(round))
        self.target_rounds[folded_name] = target
        if round.pk:
            self._load_stored_answers(target)
        return target

    def _load_stored_answers(self, target: TargetRound) -> None:
        item_indexes_by_id = {item_id: index for index, item_id in enumerate(self.item_plan.item_ids) if item_id}
        if not item_indexes_by_id:
            return
        annotator_indexes_by_id = {planned.pk: planned.index for planned in self.annotator_plan.planned_annotators}
        # Equal answers share one tuple, to save memory.
        intern_answer = lru_cache(4096)(ParsedAnswer)
        stored_rows = target.round_plan.round.judgments.values_list("item_id", "annotator_id", "repeat", "answer")
        for rows in iter_raw_batches(stored_rows, 10_000):
            for item_id, annotator_id, repeat, packed_answer in rows:
                if item_id in item_indexes_by_id and annotator_id in annotator_indexes_by_id:
                    cell = item_indexes_by_id[item_id] * CELL_KEY_STRIDE + annotator_indexes_by_id[annotator_id]
                    cell_key = (cell, repeat) if repeat else cell
                    target.answers[cell_key] = intern_answer(packed_answer)


class _JudgmentValidator:
    """Validates the judgments of one corpus in one round, and adds them to the round's plan."""

    def __init__(self, judgment_plan: JudgmentPlan, corpus: Corpus, target_round: TargetRound) -> None:
        self.judgment_plan = judgment_plan
        self.corpus = corpus
        self.answers = target_round.answers
        self.round_plan = target_round.round_plan
        self.round = self.round_plan.round
        self.item_indexes = judgment_plan.item_plan.indexes_by_corpus[corpus]
        # A wide file's column names do not identify annotators across rounds: "rater1" may be someone else.
        self.reserved_names: set[str] = set()
        if corpus.is_wide:
            self.reserved_names = judgment_plan.annotator_plan.get_names_in_other_rounds(self.round)
        label_roles = (ColumnRole.LABEL, ColumnRole.SECONDARY, ColumnRole.VOTES)
        # For error messages.
        self.label_column = "” or “".join(name for name, role in corpus.column_roles.items() if role in label_roles)
        self.annotators_by_name: dict[str, PlannedAnnotator] = {}
        self.parse_answer = lru_cache(8192)(partial(_parse_answer, judgment_plan.label_plan, corpus, self.round))
        self.repeat_counts: Counter[int] = Counter()
        self.conflict_locations: dict[ConflictSource, Spool[str]] = defaultdict(Spool)
        self.placeholder_pools = target_round.placeholder_pools
        # Keyed by `is_model`.
        self.vote_assigners: dict[bool, AnonymousVoteAssigner] = {}
        # One location for each item whose anonymous votes differ from the earlier ones.
        self.anonymous_conflict_locations: dict[ConflictSource, list[str]] = defaultdict(list)

    def add_judgments(self, judgments: list[JudgmentTuple], placeholder: PlannedAnnotator | None = None) -> None:
        """`placeholder` is the annotator of anonymous `judgments` that are already assigned."""
        # The loop runs once per imported judgment, so attribute lookups are hoisted and helper calls avoided.
        plan = self.judgment_plan
        corpus = self.corpus
        answers = self.answers
        erased_indexes = plan.item_plan.erased_indexes
        erasure_filter = plan.item_plan.erasure_filter
        new_rows: list[NewJudgmentRow] = []
        for judgment in judgments:
            record_index, annotator_name, spellings, location, details = judgment
            answer = self.parse_answer(spellings)
            packed_answer, _, error_message = answer
            blind_answer = answer if details.blind_labels is None else self.parse_answer(details.blind_labels)
            if spellings and not packed_answer and not error_message:
                plan.report.blank_answers += 1
                continue
            item_index = self.item_indexes[record_index]
            annotator = (
                self.annotators_by_name.get(annotator_name)
                or placeholder
                or self._resolve_annotator(item_index, judgment)
            )
            if annotator is None:
                continue
            annotator.judgment_count += 1
            if error_message or blind_answer.error_message:
                column = annotator_name if corpus.is_wide else self.label_column
                plan.errors.add_error(corpus.full_name, location, error_message or blind_answer.error_message, column)
                continue
            if item_index < PREVIEW_ITEM_COUNT:
                plan.preview_answers[item_index].append(packed_answer)

            cell = item_index * CELL_KEY_STRIDE + annotator.index
            cell_key: CellKey = cell
            repeat = 0
            previous_answer = answers.get(cell)
            if previous_answer and previous_answer.source is corpus:
                self.repeat_counts[cell] += 1
                repeat = self.repeat_counts[cell]
                cell_key = (cell, repeat)
                previous_answer = answers.get(cell_key)
                plan.report.add_repeat(annotator.name, corpus.items.keys[record_index])
            answers[cell_key] = answer

            if previous_answer is None:
                safe_details = _erase_free_text(details) if item_index in erased_indexes else details
                if safe_details.highlights:
                    safe_details = self._resolve_highlight_labels(safe_details)
                if erasure_filter.erased_keys:
                    safe_details = _redact_details(safe_details, erasure_filter.redactor)
                if annotator.is_anonymous:
                    plan.report.anonymous_judgments += 1
                new_rows.append((item_index, annotator.index, repeat, packed_answer, blind_answer.packed, safe_details))
            elif previous_answer.packed == packed_answer:
                plan.report.known_judgments += 1
            elif annotator.is_anonymous:
                self.round_plan.revised_rows.append((item_index, annotator.index, repeat, packed_answer))
                plan.report.revised_judgments += 1
            else:
                revised_row = (item_index, annotator.index, repeat, packed_answer)
                self._record_changed_answer(revised_row, location, previous_answer)
        self.round_plan.new_rows.extend(new_rows)
        plan.report.new_judgments += len(new_rows)
        plan.contributor_indexes.update([annotator_index for _, annotator_index, _, _, _, _ in new_rows])

    def add_deferred_anonymous_votes(self) -> None:
        """Add the anonymous votes on items that already have some. Call it after the last `add_judgments`."""
        for assigner in self.vote_assigners.values():
            for reassignment in assigner.reassign_votes():
                if reassignment.is_changed:
                    source = ConflictSource.OTHER_FILE if reassignment.is_from_file else ConflictSource.DATABASE
                    self.anonymous_conflict_locations[source].append(reassignment.location)
                    if source == ConflictSource.OTHER_FILE or not self.judgment_plan.update:
                        continue
                for placeholder, judgment in reassignment.judgments:
                    self.add_judgments([judgment], placeholder)

    def report_conflicts(self) -> None:
        for source, item_locations in self.anonymous_conflict_locations.items():
            if source == ConflictSource.OTHER_FILE or not self.judgment_plan.update:
                description = _build_anonymous_conflict_message(source, len(item_locations))
                self.judgment_plan.errors.add_error(self.corpus.full_name, item_locations[0], description)
        has_local_answers = not self.round.is_imported or (self.round.pk and self.round.llm_jobs.exists())
        if (self.round_plan.new_rows or self.conflict_locations) and has_local_answers:
            raise UserError(
                Message(
                    "round_not_imported",
                    "“$round_name” is labelled here, so a file cannot add to it. Name a new $round.",
                    round_name=self.round.name,
                    round=OptionName("round"),
                )
            )
        for source, locations in self.conflict_locations.items():
            if message := self._get_conflict_message(source, len(locations)):
                for location in locations:
                    self.judgment_plan.errors.add_error(self.corpus.full_name, location, message)

    def _resolve_highlight_labels(self, details: JudgmentDetails) -> JudgmentDetails:
        """Replace each highlight's spelling by its label key. Omit it if the spelling means no answer."""
        highlights: list[Highlight] = []
        for highlight in details.highlights or ():
            if keys := self.judgment_plan.label_plan.resolve_label_keys((highlight["label"],)):
                highlights.append({**highlight, "label": keys[0]})
        return details._replace(highlights=highlights or None)

    def _resolve_annotator(self, item_index: int, judgment: JudgmentTuple) -> PlannedAnnotator | None:
        """Return None for an anonymous vote that `add_deferred_anonymous_votes` will add."""
        _, name, _, _, details = judgment
        if name == ANONYMOUS_ANNOTATOR and not self.corpus.file_annotator:
            is_model = details.by_model or self.judgment_plan.annotator_plan.options.by_model
            return self._get_vote_assigner(is_model).assign_vote(item_index, judgment)
        annotator = self.judgment_plan.annotator_plan.resolve_annotator(
            self.corpus, self.corpus.file_annotator or name, self.round, self.reserved_names, details.by_model
        )
        self.annotators_by_name[name] = annotator
        return annotator

    def _get_vote_assigner(self, is_model: bool) -> AnonymousVoteAssigner:
        if is_model not in self.placeholder_pools:
            self.placeholder_pools[is_model] = PlaceholderPool(self.judgment_plan.annotator_plan, self.round, is_model)
        if is_model not in self.vote_assigners:
            self.vote_assigners[is_model] = AnonymousVoteAssigner(
                self.placeholder_pools[is_model], self._get_answer, lambda labels: self.parse_answer(labels).packed
            )
        return self.vote_assigners[is_model]

    def _get_answer(self, item_index: int, annotator: PlannedAnnotator) -> str | None:
        answer = self.answers.get(item_index * CELL_KEY_STRIDE + annotator.index)
        return answer.packed if answer else None

    def _record_changed_answer(self, row: RevisedJudgmentRow, location: str, previous_answer: ParsedAnswer) -> None:
        source = ConflictSource.DATABASE if previous_answer.source is None else ConflictSource.OTHER_FILE
        self.conflict_locations[source].append(location)
        if self.judgment_plan.update:
            self.round_plan.revised_rows.append(row)
            self.judgment_plan.report.revised_judgments += 1

    def _get_conflict_message(self, source: ConflictSource, conflict_count: int) -> str:
        """Return the error for the conflicting answers, or "" if they are stored as revisions."""
        plan = self.judgment_plan
        if source == ConflictSource.OTHER_FILE:
            return describe_file_conflict(self.corpus, self.annotators_by_name, update=plan.update)
        if plan.update:
            return ""
        return describe_stored_conflict(plan.label_plan.project, self.corpus, self.annotators_by_name, conflict_count)


def _build_anonymous_conflict_message(source: ConflictSource, item_count: int) -> str:
    items = format_count(item_count, "item")
    if source == ConflictSource.OTHER_FILE:
        return Message(
            "conflicting_anonymous_files",
            "Another of these files has other anonymous votes on $items. If they are additional votes, import each file"
            " with its own $round, and they are pooled.",
            items=items,
            round=OptionName("round"),
        )
    return Message(
        "changed_anonymous_votes",
        "The file's anonymous votes differ from the stored ones on $items. If they are additional votes, name a new"
        " $round, and they are pooled. If they correct the stored votes, replace those with $update.",
        items=items,
        round=OptionName("round"),
        update=OptionName("update"),
    )


def _erase_free_text(details: JudgmentDetails) -> JudgmentDetails:
    """Remove the free text of a judgment on an erased item, because it may quote the erased text."""
    return details._replace(
        note=ERASED_PLACEHOLDER if details.note else details.note,
        question=ERASED_PLACEHOLDER if details.question else details.question,
        highlights=None,
        extra=None,
    )


def _redact_details(details: JudgmentDetails, redactor: TextRedactor) -> JudgmentDetails:
    note, question, extra = redactor.redact_value([details.note, details.question, details.extra])
    return details._replace(note=note, question=question, extra=extra)


def _parse_answer(label_plan: LabelPlan, corpus: Corpus, round: Round, spellings: tuple[str, ...]) -> ParsedAnswer:
    """An error is returned in `error_message` rather than raised, so that `lru_cache` caches it too."""
    guideline = round.version.guideline if round.pk else label_plan.guideline
    assert guideline
    try:
        keys = label_plan.resolve_label_keys(spellings)
        for key in keys:
            if key not in guideline.labels_by_key:
                raise UserError(
                    Message(
                        "label_newer_than_round",
                        "The label “$value” is newer than the round “$round_name”. Name a new $round.",
                        value=key,
                        round_name=round.name,
                        round=OptionName("round"),
                    )
                )
        if corpus.is_unordered and guideline.shape == Shape.RANKED and len(keys) > 1:
            raise UserError(
                Message(
                    "unordered_labels",
                    "The file lists several labels without saying which is the primary."
                    " Import them into a new $layer, as a set.",
                    layer=OptionName("layer"),
                )
            )
        packed_answer = pack_answer(guideline.validate_answer(keys)) if keys else ""
        return ParsedAnswer(packed_answer, corpus)
    except UserError as error:
        return ParsedAnswer("", corpus, error.message)
