"""Sentences on how a round's items were selected, and on what its annotators were shown."""

from annotation.models import Outcome, Round
from annotation.models.layer import REASONS_LAYER
from annotation.workflow.formatting import format_count
from annotation.workflow.items.evidence import MIN_GROUP_SIZE
from annotation.workflow.projects.annotator_groups import get_dimension_name
from annotation.workflow.rounds.draws import describe_draw
from annotation.workflow.rounds.subrounds import format_condition, get_question_text
from taxonomy.guideline import unpack_answer


def describe_round(round: Round, *, include_metadata: bool = True) -> list[str]:
    """Return the sentences on a pilot or main round. An imported round's procedure is unknown, so it has none.

    With `include_metadata=False`, a metadata filter is mentioned without its field name and value.
    """
    if round.parent:
        return _describe_subround(round, round.parent)
    if round.is_imported or "counts" not in round.sample:
        return []
    sentences = [_describe_sample(round, include_metadata)]
    if erased_count := _count_drawn_items(round) - round.size:
        sentences.append(f"Erasure later removed {erased_count:,} of them from the round.")
    sentences.append(_describe_display(round))
    if round.shows_explanations:
        sentences.append("They also saw the voters’ explanations and highlights, grouped by vote and without names.")
    if round.split_by:
        attribute = f"the voters’ {get_dimension_name(round.split_by)}" if include_metadata else "a voter attribute"
        sentences.append(f"The votes were shown split by {attribute}, for groups of {MIN_GROUP_SIZE} or more voters.")
    if round.shows_suggestions and (suggested_count := round.slots.exclude(suggestion="").count()):
        sentences.append(
            f"A model’s suggestion was shown on {format_count(suggested_count, 'item')}; answers given with one count"
            " toward no agreement figure."
        )
    if round.is_superseding and round.layer.by_majority:
        sentences.append("Once an item had all its judgments in this round, they replaced its earlier ones.")
    return sentences


def _describe_subround(subround: Round, parent: Round) -> list[str]:
    sentence = (
        f"In “{subround.name}”, this question followed “{get_question_text(parent.version.guideline)}”,"
        f" on the {format_count(parent.size, 'item')} drawn for that question."
    )
    if not subround.condition:
        return [sentence]
    return [sentence, f"A person is asked it only if {format_condition(parent, subround.condition)}."]


def _count_drawn_items(round: Round) -> int:
    """Unlike `Round.size`, this count includes the items that were erased later."""
    return int(sum(round.sample["counts"].values()))


def _describe_sample(round: Round, include_metadata: bool) -> str:
    item_count = _count_drawn_items(round)
    verb = "was" if item_count == 1 else "were"
    source_round = None
    if "same_as" in round.sample:
        source_round = round.layer.rounds.filter(pk=round.sample["same_as"]).first()
    details = _list_restrictions(round, source_round, include_metadata)
    if strata := _describe_strata(round):
        details.insert(0, strata)
    if "likeliest" not in round.sample and not _is_exhaustive(round):
        details.append(f"seed {round.sample['seed']}")
    sentence = f"The {format_count(item_count, 'item')} of the round “{round.name}” {verb} {_describe_method(round)}"
    if details:
        sentence += f" ({'; '.join(details)})"
    sentence += "."
    if source_round and (ranked_round := _find_ranked_ancestor(source_round)):
        if draw := ranked_round.sample.get("draw"):
            sentence += f" Those items had been selected as the ones {describe_draw(draw)}."
        else:
            sentence += f" A model had selected those items as {_describe_ranking(ranked_round)}."
    return sentence


def _describe_method(round: Round) -> str:
    if draw := round.sample.get("draw"):
        return f"not sampled randomly, but selected as those {describe_draw(draw)}"
    is_ranked = "likeliest" in round.sample
    if _is_exhaustive(round):
        method = "the only eligible item" if _count_drawn_items(round) == 1 else "all the eligible items"
        return f"{method} that a model had scored" if is_ranked else method
    if is_ranked:
        return f"not sampled randomly, but ranked highest by a model as {_describe_ranking(round)}"
    if "pool_sizes" not in round.sample:
        # Rounds from before `pool_sizes` was stored may or may not be exhaustive.
        return "taken from the eligible items, at random where there were more than needed"
    return "drawn at random"


def _describe_strata(round: Round) -> str:
    phrases = []
    for level, count in round.sample_counts_by_level.items():
        if _is_stratum_exhausted(round, level) and not _is_exhaustive(round):
            phrases.append(f"all {count:,} eligible at agreement level {level}")
        else:
            phrases.append(f"{count:,} at agreement level {level}")
    return " and ".join(phrases)


def _is_exhaustive(round: Round) -> bool:
    """Return whether `round` is known to have taken every candidate item of its strata."""
    return all(_is_stratum_exhausted(round, stratum) for stratum in round.sample["counts"])


def _is_stratum_exhausted(round: Round, stratum: str) -> bool:
    return bool(round.sample["counts"][stratum] == round.sample.get("pool_sizes", {}).get(stratum))


def _find_ranked_ancestor(round: Round) -> Round | None:
    """Follow `same_as` back from `round` to a round whose items a model or a draw selected."""
    if "draw" in round.sample or ("likeliest" in round.sample and not _is_exhaustive(round)):
        return round
    source_round = round.layer.rounds.filter(pk=round.sample.get("same_as"), pk__lt=round.pk).first()
    return _find_ranked_ancestor(source_round) if source_round else None


def _describe_ranking(round: Round) -> str:
    if round.layer.name == REASONS_LAYER:
        label_name = round.layer.counted_guideline.format_answer((round.sample["likeliest"],))
        return f"likely examples of “{label_name}”"
    return "likely disputes"


def _list_restrictions(round: Round, source_round: Round | None, include_metadata: bool) -> list[str]:
    """Return a phrase for each filter that `sampling.get_candidate_items` applied."""
    sample = round.sample
    restrictions = []
    if source_round:
        restrictions.append(f"from the items of the round “{source_round.name}”")
    elif "again" in sample:
        names = " or ".join(f"“{round.layer.guideline.format_answer((key,))}”" for key in sample["again"])
        restrictions.append(f"among those labelled {names} under an earlier version of the guideline")
    elif _has_earlier_rounds(round):
        restrictions.append("among those that earlier rounds left available")
    if "split" in sample:
        restrictions.append(f"from the {sample['split']} split")
    if "label" in sample:
        votes_layer = round.layer.explains or round.layer
        name = votes_layer.counted_guideline.format_answer(unpack_answer(sample["label"]))
        restrictions.append(f"among those labelled “{name}”")
    if "metadata_field" in sample and include_metadata:
        restrictions.append(f"where {sample['metadata_field']} is “{sample.get('metadata_value', '')}”")
    elif "metadata_field" in sample:
        restrictions.append("filtered by a metadata field")
    return restrictions


def _has_earlier_rounds(round: Round) -> bool:
    """A round of kind `import`, `retest` or `model` removes no item from a later round's candidates."""
    ignored_kinds = [Round.Kind.IMPORT, Round.Kind.RETEST, Round.Kind.MODEL]
    return round.layer.rounds.filter(pk__lt=round.pk).exclude(kind__in=ignored_kinds).exists()


def _describe_display(round: Round) -> str:
    displayed = []
    if round.shows_context and round.layer.project.has_context:
        displayed.append("its context")
    if round.shows_votes and round.layer.explains_id:
        votes = Outcome.objects.filter(layer=round.layer.explains_id, item__in=round.slots.values("item"))
        if votes.exclude(votes={}).exists():
            displayed.append("the split of its votes")
    sentence = f"Annotators worked independently under version {round.version.number} of the guideline"
    if displayed:
        sentence += f", and saw each item with {' and '.join(displayed)}, where available"
    return f"{sentence}."
