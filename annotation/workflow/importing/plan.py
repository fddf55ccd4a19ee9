"""The plan of an import, computed completely before anything is stored. A preview is a plan that is not applied."""

from functools import partial

from django.db.models import Max

from annotation.db.bulk import analyze_tables
from annotation.formats import ImportProgressCallback
from annotation.formats.corpus import Corpus
from annotation.models import Annotator, AuditEntry, Item, Judgment, Layer, Outcome, Project, Round, Transfer
from annotation.workflow import audit
from annotation.workflow.importing.alignment import align_corpora
from annotation.workflow.importing.annotators import AnnotatorPlan
from annotation.workflow.importing.decisions import DecisionPlan
from annotation.workflow.importing.effects import track_outcome_changes
from annotation.workflow.importing.errors import ImportErrorCollector
from annotation.workflow.importing.items import ItemPlan
from annotation.workflow.importing.judgments import JudgmentPlan
from annotation.workflow.importing.labels import LabelPlan
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.pending import PendingImport, ProjectChangedError
from annotation.workflow.importing.report import ImportReport
from annotation.workflow.importing.rounds import RoundWriter, count_judgments_per_item, count_rounds, refresh_items
from annotation.workflow.importing.undo_log import UndoLog, close_id_ranges, get_last_id
from taxonomy.errors import UserError


class ImportPlan:
    """The constructor stores nothing, so `project` may be unsaved. Hold the import lock until `apply_import` ends."""

    def __init__(
        self, project: Project, corpora: list[Corpus], options: ImportOptions, progress: ImportProgressCallback
    ) -> None:
        self.project = project
        # The constructor holds no database lock, so `apply_import` checks that the guideline has not changed.
        self._version_ids = _load_version_ids(project)
        self.corpora = corpora
        self.options = options
        self.progress = progress
        self.errors = ImportErrorCollector(problem for corpus in corpora for problem in corpus.problems)

        self.label_plan = LabelPlan(project, corpora, options, self.errors)
        layer = self.label_plan.layer
        align_corpora(project, layer, corpora)
        report = ImportReport.from_corpora(corpora, project.slug, self.label_plan.layer_name)
        report.new_labels = self.label_plan.new_labels
        report.may_be_scale = self.label_plan.may_be_scale
        self.report = report

        self.item_plan = ItemPlan(project, corpora, report, self.errors, progress, update=options.update)
        self.annotator_plan = AnnotatorPlan(project, report, self.errors, options)
        self.judgment_plan = JudgmentPlan(
            self.label_plan, self.item_plan, self.annotator_plan, report, self.errors, options
        )
        if self.label_plan.guideline:
            for corpus in corpora:
                self.judgment_plan.add_corpus(corpus, progress)
        self.annotator_plan.apply_attributes(corpora)
        self.annotator_plan.report_unmatched_model_names()
        self.decision_plan = DecisionPlan(corpora, self.judgment_plan, options)
        self.round_plans = self.judgment_plan.finish_planning()

        changes_answers = report.new_judgments or report.revised_judgments or report.new_decisions
        if layer and report.known_items and changes_answers:
            report.may_change_final_labels = layer.outcomes.exists()

    def raise_for_errors(self, show_all: bool = False) -> None:
        if self.errors:
            raise UserError(self.errors.format_errors(show_all))

    def estimate_row_count(self) -> int:
        """Estimate the work of `apply_import`, as a number of written rows."""
        report = self.report
        row_count = len(self.item_plan.new_rows) + len(self.item_plan.changed_rows) + report.described_annotators
        answer_count = report.new_judgments + report.revised_judgments + report.new_decisions
        row_count += answer_count
        if layer := self.label_plan.layer:
            row_count += min(answer_count, report.known_items) * count_judgments_per_item(layer)
        has_people = any(
            not planned.is_model and planned.judgment_count for planned in self.annotator_plan.planned_annotators
        )
        for round in (plan.round for plan in self.round_plans):
            # A round is counted again. If it gains its first people, all of its outcomes change.
            row_count += round.imported_judgments // (1 if has_people and not round.has_people else 50)
        return row_count

    def apply_import(self, pending: PendingImport) -> None:
        """Store the plan, and set `report.transfer`."""
        report = self.report
        report.dry_run = False
        undo_log: UndoLog = {"is_unpublished": True}
        with pending.begin(self.project, undo_log):
            round_writer = self._create_layer_and_rounds(undo_log)
            self.item_plan.start_undo_log(undo_log)
        # Every id comes from the database, and nothing can delete its row while the import is pending.
        pending.checks_foreign_keys = False
        pending.write_batches(self.item_plan.store_items(pending, undo_log))
        pending.write_batches(self.annotator_plan.store_new_annotators(pending, undo_log))
        if round_writer:
            self._store_answers(pending, round_writer, undo_log)
        analyze_tables(report.new_items + report.new_judgments, Item, Annotator, Round, Judgment, Outcome)

        with pending.finish(self.project):
            self.item_plan.store_project_fields(undo_log)
            self.annotator_plan.store_changed_annotators(undo_log)
            if round_writer:
                round_writer.store_extra_fields()
                self.decision_plan.publish_decisions(round_writer.layer, undo_log)
            close_id_ranges(undo_log)
            del undo_log["is_unpublished"], undo_log["audit_entries"]
            undo_log.pop("rounds_with_people", None)
            report.transfer = self.project.transfers.create(
                kind=Transfer.Kind.IMPORT, result=report.to_result(), changes=undo_log or None
            )
            audit.record_action(self.project.pk, audit.Action.IMPORT, report.format_summary())

    def _create_layer_and_rounds(self, undo_log: UndoLog) -> RoundWriter | None:
        """Return None if the import has no guideline."""
        layer_name = self.label_plan.layer_name
        if _load_version_ids(self.project).get(layer_name) != self._version_ids.get(layer_name):
            raise ProjectChangedError
        last_entry_id = get_last_id(AuditEntry)
        layer = self.label_plan.store_layer(undo_log)
        undo_log["audit_entries"] = (last_entry_id, get_last_id(AuditEntry))
        if layer is None:
            return None
        round_writer = RoundWriter(layer, self.round_plans)
        round_writer.create_rounds(undo_log)
        self.decision_plan.start_undo_log(layer, undo_log)
        return round_writer

    def _store_answers(self, pending: PendingImport, round_writer: RoundWriter, undo_log: UndoLog) -> None:
        layer = round_writer.layer
        annotator_ids = [annotator.pk for annotator in self.annotator_plan.planned_annotators]
        pending.write_batches(round_writer.store_judgments(self.item_plan.item_ids, annotator_ids))
        item_ids = round_writer.changed_item_ids
        item_ids |= count_rounds(pending, layer, round_writer.rounds)
        item_ids |= self.decision_plan.store_decisions(pending, layer, undo_log)
        if self.report.may_change_final_labels:
            track_changes = partial(track_outcome_changes, self.report, layer, round_writer.rounds)
            refresh_items(pending, layer, item_ids, track_changes)
        else:
            refresh_items(pending, layer, item_ids)


def _load_version_ids(project: Project) -> dict[str, int]:
    """Return the id of each layer's latest guideline version, by layer name."""
    layers = Layer.objects.filter(project=project.pk).values_list("name").annotate(version_id=Max("versions__pk"))
    return dict(layers.order_by())
