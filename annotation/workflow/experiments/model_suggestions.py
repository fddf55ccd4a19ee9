"""Uses an experiment's predictions to list items, rank a round's sample, suggest reasons and queue likely slips."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db import transaction

from annotation.db.bulk import iter_batches
from annotation.models import Experiment, Layer, Member, Outcome, Slip
from annotation.models.layer import REASONS_LAYER
from annotation.workflow import audit
from annotation.workflow.adjudication import outcomes
from annotation.workflow.experiments import scoring
from annotation.workflow.experiments.mistakes import get_hidden_item_keys
from annotation.workflow.experiments.snapshot_examples import build_answer_normalizer
from annotation.workflow.formatting import format_count
from annotation.workflow.projects.project_setup import find_layer
from modeling import recipes
from modeling.evaluation.context import Evaluation
from modeling.evaluation.findings.listing import ItemListing
from modeling.evaluation.findings.slips import find_slips
from taxonomy.errors import UserError
from taxonomy.guideline import pack_answer, unpack_answer

# The value of a sample's `likeliest` that ranks by the probability of a dispute. Any other value is a label key.
DISPUTE_RANKING = "dispute"


class VisibleListing(NamedTuple):
    listing: ItemListing
    # The items that are hidden because the viewer has yet to label them.
    hidden_count: int


def build_visible_listing(*, experiment: Experiment, query: Mapping[str, str], viewer: Member | None) -> VisibleListing:
    listing = recipes.build_listing(_load_finished_evaluation(experiment), query)
    hidden_keys = get_hidden_item_keys(experiment, viewer)
    visible_rows = {key: row for key, row in listing.rows.items() if key not in hidden_keys}
    return VisibleListing(listing._replace(rows=visible_rows), len(listing.rows) - len(visible_rows))


def find_ranking_experiment(layer: Layer) -> Experiment | None:
    """Return the latest experiment that ranks the items which have no answer in this layer."""
    experiments = layer.project.experiments.exclude(report="").exclude(snapshot="").defer("report")
    if layer.name == REASONS_LAYER:
        return experiments.filter(recipe=recipes.REASONS_RECIPE_NAME).first()
    return experiments.filter(recipe=recipes.DISPUTES_RECIPE_NAME, options__layer=layer.name).first()


def get_ranking_titles(layer: Layer) -> dict[str, str]:
    """Return the title of each valid value of a sample's `likeliest`."""
    experiment = find_ranking_experiment(layer)
    if experiment is None:
        return {}
    if experiment.recipe == recipes.DISPUTES_RECIPE_NAME:
        return {DISPUTE_RANKING: "The likeliest disputes"}
    report = scoring.load_report(experiment)
    if report is None:
        return {}
    return {label["key"]: f"The likeliest examples of {label['name']}" for label in report["labels"]}


def rank_item_keys(layer: Layer, likeliest: str) -> list[str]:
    experiment = find_ranking_experiment(layer)
    if experiment is None or likeliest not in get_ranking_titles(layer):
        raise UserError("No finished experiment ranks the items in that way.")
    return list(recipes.build_listing(scoring.load_evaluation(experiment), {"labels": likeliest}).rows)


def load_suggestions(layer: Layer) -> dict[str, str]:
    """Return the suggested answer, packed and without retired labels, by item key."""
    experiment = find_ranking_experiment(layer)
    if layer.name != REASONS_LAYER or experiment is None:
        raise UserError(f"There are no suggestions for {layer.name}. They come from a “Suggest reasons” experiment.")
    guideline = layer.guideline
    suggestions = {}
    for item_key, row in recipes.build_listing(scoring.load_evaluation(experiment), {}).rows.items():
        # A model that was trained under a label map predicts groups, which nobody can give as an answer.
        predicted_keys = tuple(key for key in unpack_answer(row.labels[0]) if key in guideline.labels_by_key)
        labels = guideline.resolve_merged_labels(predicted_keys)
        active_labels = tuple(label for label in labels if not guideline.labels_by_key[label].retired)
        if active_labels:
            suggestions[item_key] = pack_answer(active_labels)
    return suggestions


def queue_slips(experiment: Experiment) -> int:
    """Queue the likely slips for adjudication and return their count. Skip items that were decided or relabelled."""
    if experiment.recipe != recipes.SLIPS_RECIPE_NAME:
        raise UserError("Only a “Find likely slips” experiment finds slips.")
    findings_by_key = {finding.item.key: finding for finding in find_slips(_load_finished_evaluation(experiment))}
    layer = find_layer(experiment.project, experiment.config.layer)
    slips = []
    with transaction.atomic():
        layer.lock()
        layer.reload_rules()
        guideline = layer.counted_guideline
        normalize_answer = build_answer_normalizer(guideline)
        for keys in iter_batches(list(findings_by_key), 5000):
            undecided_outcomes = layer.outcomes.filter(item__key__in=keys, queue__in=["", Outcome.Queue.SLIP])
            rows = undecided_outcomes.exclude(item__split="test").values_list("item", "item__key", "final")
            for item_id, item_key, final_answer in rows:
                finding = findings_by_key[item_key]
                # The experiment may have run under another label map.
                is_known_label = finding.predicted_label in guideline.labels_by_key
                if is_known_label and normalize_answer(final_answer) == finding.item.label:
                    slip = Slip(
                        layer=layer,
                        item_id=item_id,
                        doubted=final_answer,
                        expected=finding.predicted_label,
                        confidence=finding.confidence,
                    )
                    slips.append(slip)
        Slip.objects.bulk_create(
            slips,
            batch_size=1000,
            update_conflicts=True,
            unique_fields=["layer", "item"],
            update_fields=["doubted", "expected", "confidence"],
        )
        outcomes.refresh_outcomes(layer, [slip.item_id for slip in slips])
        detail = f"Queued {format_count(len(slips), 'likely slip')} in {layer.name}"
        audit.record_action(layer.project_id, audit.Action.ADJUDICATION, detail)
    return len(slips)


def _load_finished_evaluation(experiment: Experiment) -> Evaluation:
    if not experiment.report:
        raise UserError("The experiment has not finished.")
    return scoring.load_evaluation(experiment)
