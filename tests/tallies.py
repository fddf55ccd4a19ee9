"""Comparing what a tally serves with a full recount."""

from unittest.mock import patch

import numpy as np

from annotation.agreement.tally import PatchedTally
from annotation.workflow import tally_files
from annotation.workflow.adjudication.outcome_counts import count_outcome_groups, count_outcomes
from annotation.workflow.statistics.selection import select_judgments_per_group


def force_tallies():
    return patch.object(tally_files, "MIN_TALLIED_ROW_COUNT", 0)


def assert_tally_matches_recount(layer, rounds=None, viewer=None, level="subtype"):
    rounds = list(layer.rounds.all()) if rounds is None else rounds
    [recounted] = select_judgments_per_group(layer=layer, round_groups=[rounds], level=level, viewer=viewer)
    with force_tallies():
        [tallied] = select_judgments_per_group(layer=layer, round_groups=[rounds], level=level, viewer=viewer)
        assert count_outcomes(layer) == count_outcome_groups(layer.outcomes.all())
        omitted_ids = set(layer.outcomes.order_by("item").values_list("item", flat=True)[:1])
        assert count_outcomes(layer, omitted_ids) == count_outcome_groups(layer.outcomes.exclude(item__in=omitted_ids))
    assert isinstance(tallied.source, PatchedTally)
    assert not isinstance(recounted.source, PatchedTally)
    assert tallied.agreement_document == recounted.agreement_document
    assert tallied.summary.pairs[50:] == recounted.summary.pairs[50:]
    assert (tallied.annotator_ids, tallied.ratings.answers) == (recounted.annotator_ids, recounted.ratings.answers)
    for name in ("item", "annotator", "answer"):
        assert np.array_equal(getattr(tallied.ratings, name), getattr(recounted.ratings, name))
    return tallied.agreement_document
