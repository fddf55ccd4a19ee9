"""Select each model annotator's answers, and the people's answers to compare them with."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from annotation.agreement.alternative_annotator import MIN_ITEMS_PER_ANNOTATOR
from annotation.agreement.model_agreement import PairedAnswers
from annotation.agreement.ratings import IntArray, Ratings
from annotation.models import Annotator, Judgment, Layer, LlmRequest, Round
from annotation.workflow.statistics.selection import (
    JudgmentSelection,
    get_default_rounds,
    list_countable_rounds,
    select_judgments_per_group,
)
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline


@dataclass(frozen=True)
class ModelAnswers:
    annotator_id: int
    name: str
    rounds: list[Round]
    # The model's latest primary answer on each item, except for the decided cases.
    ratings: Ratings
    # The items whose answers the guideline versions of `rounds` reveal.
    case_item_ids: IntArray
    # The other items on which it skipped, refused or gave an invalid answer.
    declined_item_ids: IntArray
    people_ratings: Ratings

    @cached_property
    def paired(self) -> PairedAnswers:
        return PairedAnswers.from_ratings(self.people_ratings, self.ratings)


@dataclass(frozen=True)
class ModelSelection:
    people: JudgmentSelection
    models: list[ModelAnswers]
    # The scheme of both sides' answers, and its label keys at `people.level`.
    guideline: Guideline
    labels: list[str]

    def find_model(self, name: str) -> ModelAnswers:
        for model in self.models:
            if model.name == name:
                return model
        raise UserError(f"No model named “{name}” has answers in the layer “{self.people.layer.name}”.")


def get_model_annotators(layer: Layer) -> QuerySet[Annotator]:
    """Return the models that have a judgment in `layer` and are not excluded."""
    judgments = Judgment.objects.filter(annotator=OuterRef("pk"), round__layer=layer)
    models = Annotator.objects.filter(project=layer.project_id, is_model=True, is_anonymous=False, exclusion="")
    return models.filter(Exists(judgments))


def select_models(selection: JudgmentSelection, *, has_named_round: bool) -> ModelSelection:
    """Pair the models with the people of `selection`.

    A named round without people selects the models' answers instead. With no named round, the people are those of the
    layer's default rounds, or of another round if the default ones share too few items with the models.
    """
    layer = selection.layer
    countable_rounds = list_countable_rounds(layer)
    is_model_round = has_named_round and selection.scope["by_model"]
    judgments = Judgment.objects.filter(annotator__in=list(get_model_annotators(layer)), repeat=0).exclude(answer="")
    round_ids_by_model = defaultdict(set)
    for annotator_id, round_id in (
        judgments.filter(round__in=countable_rounds).values_list("annotator", "round").distinct()
    ):
        round_ids_by_model[annotator_id].add(round_id)
    model_round_ids = {round_id for round_ids in round_ids_by_model.values() for round_id in round_ids}
    model_rounds = selection.rounds if is_model_round else [r for r in countable_rounds if r.pk in model_round_ids]
    [models] = select_judgments_per_group(
        layer=layer, round_groups=[model_rounds], level=selection.level, viewer=selection.viewer, judgments=judgments
    )
    people = selection
    if selection.scope["by_model"]:
        [people] = _select_people(selection, [[round for round in get_default_rounds(layer) if round.has_people]])
    if models.annotator_ids and (is_model_round or not has_named_round):
        people = _choose_people(people, models.ratings.item_ids, countable_rounds)

    # Both sides are read under the newest guideline version that either has used.
    all_rounds = [*people.rounds, *model_rounds]
    people_summary = replace(people, rounds=all_rounds).summary
    models = replace(models, rounds=all_rounds)
    all_ratings = models.summary.primary_ratings
    model_answers = []
    for index, (annotator_id, name) in enumerate(zip(models.annotator_ids, models.annotator_names, strict=True)):
        rounds = [round for round in model_rounds if round.pk in round_ids_by_model[annotator_id]]
        case_keys = {key for round in rounds for key in round.version.guideline.case_item_keys}
        case_item_ids = np.array(layer.project.items.filter(key__in=case_keys).values_list("pk", flat=True), np.int64)
        ratings = all_ratings.filter_judgments(
            (all_ratings.annotator == index) & ~np.isin(all_ratings.item, case_item_ids)
        )
        declined_ids = np.setdiff1d(_load_declined_item_ids(selection, name), np.union1d(ratings.item, case_item_ids))
        model_answers.append(
            ModelAnswers(
                annotator_id, name, rounds, ratings, case_item_ids, declined_ids, people_summary.primary_ratings
            )
        )
    labels = list(dict.fromkeys([*people_summary.labels, *models.summary.labels]))
    return ModelSelection(people, model_answers, models.guideline, labels)


def _load_declined_item_ids(selection: JudgmentSelection, model_name: str) -> IntArray:
    skips = Judgment.objects.filter(round__layer=selection.layer, annotator__name=model_name, answer="")
    requests = LlmRequest.objects.filter(
        llm_job__layer=selection.layer,
        llm_job__model_name=model_name,
        llm_job__draft="",
        status__in=[LlmRequest.Status.REFUSED, LlmRequest.Status.INVALID],
    )
    return np.array([pk for rows in (skips, requests) for pk in rows.values_list("item", flat=True)], dtype=np.int64)


def _select_people(selection: JudgmentSelection, round_groups: list[list[Round]]) -> list[JudgmentSelection]:
    return select_judgments_per_group(
        layer=selection.layer, round_groups=round_groups, level=selection.level, viewer=selection.viewer
    )


def _choose_people(default: JudgmentSelection, model_item_ids: IntArray, rounds: list[Round]) -> JudgmentSelection:
    """Return `default`, or else the latest round, that has enough items for the test; or else the closest to it."""

    def get_precedence(selection: JudgmentSelection) -> tuple[int, int]:
        ratings = selection.ratings
        vote_counts = np.bincount(ratings.item_index)[np.isin(ratings.item_ids, model_item_ids)]
        overlap_count = int(np.count_nonzero(vote_counts > 1))
        if overlap_count >= MIN_ITEMS_PER_ANNOTATOR:
            return MIN_ITEMS_PER_ANNOTATOR, 0
        return overlap_count, len(vote_counts)

    if get_precedence(default)[0] == MIN_ITEMS_PER_ANNOTATOR:
        return default
    round_groups = [[round] for round in reversed(rounds) if round.has_people and [round] != default.rounds]
    # `max` returns the first of equal candidates.
    return max([default, *_select_people(default, round_groups)], key=get_precedence)
