"""Find the random sample among the items that people have labelled, and the population that it represents."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from annotation.models import Judgment, Layer, Outcome, Round
from annotation.workflow.formatting import format_count
from annotation.workflow.projects.project_setup import has_explained_levels
from annotation.workflow.rounds.sampling import ANY_STRATUM, Sample, filter_population
from annotation.workflow.statistics.selection import list_countable_rounds
from taxonomy.errors import UserError
from taxonomy.guideline import unpack_answer
from taxonomy.levels import DISPUTED_LEVELS

FILTER_KEYS = frozenset({"split", "label", "metadata_field", "metadata_value"})
# An allow-list: a round whose `sample` has any other key was not drawn at random.
RANDOM_DRAW_KEYS = FILTER_KEYS | {"counts", "seed", "pool_sizes"}
MIN_STRATUM_SAMPLE_SIZE = 2
# The largest fraction of a stratum that may have been unavailable to the draw. It bounds the bias of a share.
MAX_UNREACHABLE_SHARE = 0.02

# Label key to its fraction of an item. A set's labels each have the fraction of that set.
LabelWeights = dict[str, float]


class NonRandomSampleError(UserError):
    pass


class SampleStratum(NamedTuple):
    sample_ids: list[int]
    other_ids: list[int]


@dataclass(frozen=True)
class RandomSample:
    rounds: list[Round]
    # By agreement level, or `ANY_STRATUM`.
    strata: dict[str, SampleStratum]
    # The population's items that people had labelled before the draw. They are in no stratum.
    known_ids: list[int]
    # For every item that people have answered. It is empty for a sampled item that everyone skipped.
    labels_by_item: dict[int, LabelWeights]

    @property
    def is_assumed_random(self) -> bool:
        return self.rounds[0].is_imported

    @property
    def sample_size(self) -> int:
        return sum(len(stratum.sample_ids) for stratum in self.strata.values())

    @property
    def population_size(self) -> int:
        return self.sample_size + len(self.known_ids) + sum(len(stratum.other_ids) for stratum in self.strata.values())

    def describe(self) -> str:
        population = format_count(self.population_size, "item")
        if ANY_STRATUM not in self.strata:
            population += f" at agreement level {' or '.join(self.strata)}"
        if _get_filters(self.rounds[0]):
            population += " that match the round’s filters"
        names = ", ".join(f"“{round.name}”" for round in self.rounds)
        method = "assumed to be a random sample" if self.is_assumed_random else "drawn at random"
        weighting = " and weighted by level" if len(self.strata) > 1 else ""
        sentence = f"Of {population}, people labelled {self.sample_size:,} in {names}, {method}{weighting}"
        if self.known_ids:
            sentence += f", and {len(self.known_ids):,} before that"
        return f"{sentence}."


@dataclass
class _Draw:
    """Consecutive random rounds from one population. Together they are one random sample of each stratum."""

    rounds: list[Round] = field(default_factory=list)
    item_ids: set[int] = field(default_factory=set)
    earlier_item_ids: set[int] = field(default_factory=set)
    pool_sizes: dict[str, int] = field(default_factory=dict)

    def is_continued_by(self, round: Round) -> bool:
        first = self.rounds[0]
        if round.is_imported or first.is_imported:
            return round.is_imported and first.is_imported
        pool_sizes = round.sample.get("pool_sizes", {})
        has_grown = any(size > self.pool_sizes.get(stratum, size) for stratum, size in pool_sizes.items())
        has_same_strata = (ANY_STRATUM in round.sample["counts"]) == (ANY_STRATUM in first.sample["counts"])
        return has_same_strata and not has_grown and _get_filters(round) == _get_filters(first)


def is_random_draw(round: Round) -> bool:
    return not round.is_imported and "counts" in round.sample and round.sample.keys() <= RANDOM_DRAW_KEYS


def find_random_sample(layer: Layer, *, assume_random: bool) -> RandomSample:
    """Return the largest usable sample, or raise `UserError`.

    With `assume_random`, imported rounds count as a random sample if no round was drawn at random.
    """
    rounds = [round for round in list_countable_rounds(layer) if round.has_people]
    random_rounds = list(filter(is_random_draw, rounds))
    imported_rounds = [round for round in rounds if round.is_imported and assume_random]
    if not random_rounds and not imported_rounds:
        raise NonRandomSampleError(_describe_refusal(rounds))
    item_ids_by_round, labels_by_item = _load_people_labels(layer, rounds)
    draws = _list_draws(rounds, random_rounds, item_ids_by_round)
    draws = draws or _list_draws(rounds, imported_rounds, item_ids_by_round)
    errors = []
    for draw in sorted(draws, key=lambda draw: -len(draw.item_ids)):
        try:
            return _build_sample(layer, draw, labels_by_item)
        except UserError as error:
            errors.append(error)
    raise errors[0] if errors else UserError("People have not labelled any item of a random sample yet.")


def _describe_refusal(rounds: list[Round]) -> str:
    sentences = ["An estimate needs people’s labels on a random sample."]
    if names := ", ".join(f"“{round.name}”" for round in rounds if not round.is_imported and not round.parent_id):
        sentences.append(f"The items of {names} were not drawn at random.")
    if names := ", ".join(f"“{round.name}”" for round in rounds if round.parent_id):
        sentences.append(f"The items of {names} were drawn for another layer’s question.")
    if names := ", ".join(f"“{round.name}”" for round in rounds if round.is_imported):
        sentences.append(f"It is not known how the imported items of {names} were chosen.")
    return " ".join([*sentences, "Start a round that draws its items at random."])


def _get_filters(round: Round) -> dict[str, Any]:
    return {key: value for key, value in round.sample.items() if key in FILTER_KEYS}


def _load_people_labels(layer: Layer, rounds: list[Round]) -> tuple[dict[int, set[int]], dict[int, LabelWeights]]:
    """Return the answered or skipped items by round id, and their labels.

    An item without a final label from people is divided among their answers. Leaving it out would bias a share
    against the labels that people dispute.
    """
    guideline = layer.counted_guideline
    get_labels = cache(
        lambda answer: guideline.get_primary_labels(guideline.resolve_merged_labels(unpack_answer(answer)))
    )
    judgments = Judgment.objects.filter(round__in=rounds, repeat=0, annotator__is_model=False, annotator__exclusion="")
    item_ids_by_round = defaultdict(set)
    answers_by_item: defaultdict[int, dict[int, str]] = defaultdict(dict)
    rows = judgments.order_by("round").values_list("round", "item", "annotator", "answer")
    for round_id, item_id, annotator_id, answer in rows:
        item_ids_by_round[round_id].add(item_id)
        answers = answers_by_item[item_id]
        if answer:
            answers[annotator_id] = answer
    final_answers = dict(layer.outcomes.filter(by_model=False, final__gt="").values_list("item_id", "final"))
    labels_by_item = {}
    for item_id, answers in answers_by_item.items():
        counted_answers = [final_answers[item_id]] if item_id in final_answers else list(answers.values())
        label_counts = Counter(key for answer in counted_answers for key in get_labels(answer))
        labels_by_item[item_id] = {key: count / len(counted_answers) for key, count in label_counts.items()}
    return item_ids_by_round, labels_by_item


def _list_draws(rounds: list[Round], random_rounds: list[Round], item_ids_by_round: dict[int, set[int]]) -> list[_Draw]:
    draws: list[_Draw] = []
    labelled_ids: set[int] = set()
    is_consecutive = False
    for round in rounds:
        item_ids = item_ids_by_round.get(round.pk, set())
        if round in random_rounds and item_ids:
            if not is_consecutive or not draws[-1].is_continued_by(round):
                draws.append(_Draw(earlier_item_ids=set(labelled_ids)))
            draw = draws[-1]
            draw.rounds.append(round)
            draw.item_ids |= item_ids - draw.earlier_item_ids
            draw.pool_sizes = round.sample.get("pool_sizes", {}) | draw.pool_sizes
            is_consecutive = True
        elif item_ids - labelled_ids:
            # A later draw is from the items that this round left, which differ from the earlier draw's population.
            is_consecutive = False
        labelled_ids |= item_ids
    return draws


def _load_population(layer: Layer, draw: _Draw) -> dict[str, set[int]]:
    """Return the item ids of each stratum that `draw` was taken from."""
    items = layer.project.items.all()
    if draw.rounds[0].is_imported:
        strata = set(DISPUTED_LEVELS) if has_explained_levels(layer) else {ANY_STRATUM}
    else:
        strata = {stratum for round in draw.rounds for stratum in round.sample["counts"]}
        items = filter_population(items.exclude(texts=[]), layer, Sample(**_get_filters(draw.rounds[0])))
    item_ids = set(items.values_list("pk", flat=True))
    if ANY_STRATUM in strata:
        return {ANY_STRATUM: item_ids}
    outcomes = Outcome.objects.filter(layer=layer.explains_id)
    return {
        level: item_ids.intersection(outcomes.filter(level=level).values_list("item_id", flat=True))
        for level in sorted(strata, reverse=True)
    }


def _build_sample(layer: Layer, draw: _Draw, labels_by_item: dict[int, LabelWeights]) -> RandomSample:
    strata = {}
    known_ids: list[int] = []
    for name, item_ids in _load_population(layer, draw).items():
        sample_ids = item_ids & draw.item_ids
        if len(sample_ids) < MIN_STRATUM_SAMPLE_SIZE:
            continue
        stratum_ids = item_ids - draw.earlier_item_ids
        unreachable_count = len(stratum_ids) - draw.pool_sizes.get(name, len(stratum_ids))
        if unreachable_count > MAX_UNREACHABLE_SHARE * len(stratum_ids):
            raise UserError(
                f"The round “{draw.rounds[0].name}” could not draw {format_count(unreachable_count, 'item')}, which "
                "another round held or which came later, so it does not represent them. Start a round that draws its "
                "items at random."
            )
        strata[name] = SampleStratum(sorted(sample_ids), sorted(stratum_ids - sample_ids))
        known_ids += sorted(item_ids - stratum_ids)
    if not strata:
        raise UserError("People have labelled too few items of the random sample.")
    return RandomSample(draw.rounds, strata, known_ids, labels_by_item)
