"""Each person's agreement with themselves across two rounds, beside their agreement with the others."""

from dataclasses import replace
from typing import TypedDict

import numpy as np
from django.db.models import Count, Exists, OuterRef

from annotation.agreement.descriptions import format_estimate
from annotation.agreement.intervals import Estimate, get_bounds
from annotation.agreement.ratings import Ratings
from annotation.agreement.retest import PairedAgreement, RetestPairs
from annotation.models import Judgment, Layer, Round
from annotation.workflow.formatting import format_count
from annotation.workflow.projects.annotators import list_exclusions
from annotation.workflow.projects.project_setup import find_round
from annotation.workflow.statistics.selection import JudgmentSelection, StatisticScope, select_judgments_per_group
from taxonomy.errors import UserError
from taxonomy.guideline import Shape


class AnnotatorRetest(TypedDict):
    name: str
    items: int
    observed_agreement: float | None
    with_self: PairedAgreement
    with_others: PairedAgreement


class RetestDocument(StatisticScope):
    guideline_versions: list[int]
    items: int
    # The number of times that one person answered one item in both rounds.
    pairs: int
    # With oneself, pooled over those pairs.
    observed_agreement: float | None
    # "quadratic" on a scale, and otherwise "none".
    kappa_weights: str
    with_self: PairedAgreement
    with_others: PairedAgreement
    stable_share: Estimate
    annotators: list[AnnotatorRetest]


def list_comparable_rounds(layer: Layer) -> list[Round]:
    return list(layer.rounds.exclude(kind__in=[Round.Kind.PRACTICE, Round.Kind.EXTRA]).select_related("version"))


def list_retests(layer: Layer) -> list[tuple[Round, Round]]:
    """Return each retest round that has answers, oldest first, as (the round that it repeats, the retest)."""
    answers = Judgment.objects.counted(with_retests=True).filter(round=OuterRef("pk"))
    retests = layer.rounds.filter(Exists(answers), kind=Round.Kind.RETEST)
    return [(source, retest) for retest in retests if (source := find_source_round(retest))]


def compute_retest(selection: JudgmentSelection, a: str, b: str) -> RetestDocument:
    """Compare the rounds named `a` and `b`. `selection` supplies only the layer, the level and the viewer."""
    layer = selection.layer
    candidates = list_comparable_rounds(layer)
    rounds = [find_round(layer, name, candidates) for name in (a, b)]
    if rounds[0] == rounds[1]:
        raise UserError("Choose two different rounds to compare.")
    # The others' answers come from the first round, so a retest is always the second.
    rounds.sort(key=lambda round: round.is_retest)
    first, second = select_judgments_per_group(
        layer=layer, round_groups=[[round] for round in rounds], level=selection.level, viewer=selection.viewer
    )
    is_scale = first.guideline.shape == Shape.SCALE
    pairs = RetestPairs.from_ratings(
        _get_ratings_by_annotator_id(first), _get_ratings_by_annotator_id(second), is_scale
    )
    pairs_by_annotator = pairs.split_by_annotator()
    annotators = [
        _compute_annotator_retest(name, pairs_by_annotator[annotator_id])
        for name, annotator_id in zip(first.annotator_names, first.annotator_ids, strict=True)
        if annotator_id in pairs_by_annotator
    ]
    with_self = pairs.compare_with_self()
    return {
        **first.scope,
        "rounds": [round.name for round in rounds],
        "withheld_items": max(first.withheld_items, second.withheld_items),
        "judgments_not_blind": first.judgments_not_blind + second.judgments_not_blind,
        "excluded": list_exclusions(layer.project, rounds),
        "guideline_versions": [round.version.number for round in rounds],
        "items": with_self["observed_agreement"]["n"],
        "pairs": len(pairs.item),
        "observed_agreement": with_self["observed_agreement"]["value"],
        "kappa_weights": "quadratic" if is_scale else "none",
        "with_self": with_self,
        "with_others": pairs.compare_with_others(),
        "stable_share": pairs.estimate_stable_share(),
        "annotators": annotators,
    }


def describe_stability(document: RetestDocument) -> str:
    """Return what the retest says about slips and stable opinions, in one or two sentences."""
    bounds = get_bounds(document["stable_share"])
    if not document["pairs"]:
        return document["with_self"]["observed_agreement"]["reason"]
    if bounds is None:
        return document["stable_share"]["reason"]
    if bounds.low <= 0:
        return "People do not clearly agree more with themselves than with others, so no stable opinion shows."
    return (
        f"About {bounds.value:.0%} of the disagreement between people is stable opinion"
        f" (95% interval {bounds.low:.0%} to {bounds.high:.0%})."
        " The rest also occurs between two answers of one person, as slips or changes of mind."
    )


def describe_retests(selection: JudgmentSelection) -> list[str]:
    """Return the methods paragraph's sentence on each retest of the selection's rounds."""
    sentences = []
    for source, retest in list_retests(selection.layer):
        if source in selection.rounds and (document := compute_retest(selection, source.name, retest.name))["pairs"]:
            sentences.append(describe_retest(document))
    return sentences


def describe_retest(document: RetestDocument) -> str:
    first_name, second_name = document["rounds"]
    first_version, second_version = document["guideline_versions"]
    people = format_count(len(document["annotators"]), "model annotator" if document["by_model"] else "annotator")
    sentence = (
        f"In the round “{second_name}”, {people} repeated {document['pairs']:,} of their judgments of “{first_name}”"
    )
    if first_version != second_version:
        sentence += f", under version {second_version} of the guideline instead of version {first_version}"
    kappa_name = "Cohen’s κ" if document["kappa_weights"] == "none" else "quadratic weighted κ"
    sentence += (
        f"; they gave the same answer in {document['observed_agreement']:.1%} of them,"
        f" and their {kappa_name} with themselves was {format_estimate(document['with_self']['kappa'])}"
    )
    with_others = document["with_others"]
    if (peer_agreement := with_others["observed_agreement"]["value"]) is not None:
        sentence += f", against {peer_agreement:.1%} and {format_estimate(with_others['kappa'])} with the others"
    return f"{sentence}."


def _compute_annotator_retest(name: str, pairs: RetestPairs) -> AnnotatorRetest:
    with_self = pairs.compare_with_self()
    return {
        "name": name,
        "items": len(pairs.item),
        "observed_agreement": with_self["observed_agreement"]["value"],
        "with_self": with_self,
        "with_others": pairs.compare_with_others(),
    }


def _get_ratings_by_annotator_id(selection: JudgmentSelection) -> Ratings:
    """Each selection numbers its own annotators, so replace the indexes by ids. Anonymous votes are left out."""
    ratings = selection.summary.identified_ratings
    return replace(ratings, annotator=np.array(selection.annotator_ids, dtype=np.int64)[ratings.annotator])


def find_source_round(retest: Round) -> Round | None:
    """An imported retest stores no source, so it repeats the round in which most of its judgments have a pair."""
    rounds = retest.layer.rounds.exclude(kind__in=[*Round.UNCOUNTED_KINDS, Round.Kind.EXTRA])
    if "same_as" in retest.sample:
        return rounds.filter(pk=retest.sample["same_as"]).first()
    repeats = retest.judgments.filter(item=OuterRef("item"), annotator=OuterRef("annotator"))
    repeated_judgments = Judgment.objects.filter(Exists(repeats), round__in=rounds)
    pair_counts = dict(repeated_judgments.values_list("round").annotate(count=Count("*")))
    return max(rounds.filter(pk__in=pair_counts), key=lambda round: pair_counts[round.pk], default=None)
