"""Drawing the sample of a new round."""

from collections import Counter

import pytest

from annotation.workflow.rounds import lifecycle
from annotation.workflow.rounds.sampling import ANY_STRATUM, Sample, count_available_items, draw_sample
from annotation.workflow.statistics.procedure import describe_round
from taxonomy.errors import UserError
from tests.factories import Study
from tests.scales import create_rating_study


def start_pilot(study, seed=5, name="Pilot", counts=None):
    members = [study.ana, study.raj]
    counts = counts or {"A0": 5, "A+": 4}
    return lifecycle.start_round(
        layer=study.reasons, name=name, kind="pilot", sample=Sample(counts, seed), members=members
    )


def list_item_keys(round):
    return list(round.slots.order_by("pk").values_list("item__key", flat=True))


def test_pilot_sample_is_stratified_by_level(study):
    outcomes = study.votes.outcomes.filter(item__slots__round=start_pilot(study))
    assert Counter(outcomes.values_list("level", flat=True)) == {"A0": 5, "A+": 4}


def test_seed_determines_the_sample_and_its_order(study):
    assert (
        list_item_keys(start_pilot(study))
        == list_item_keys(start_pilot(Study("q")))
        != list_item_keys(start_pilot(Study("r"), seed=6))
    )


def test_second_pilot_is_disjoint_from_the_first(study):
    assert set(list_item_keys(start_pilot(study))).isdisjoint(list_item_keys(start_pilot(study, name="Again")))
    assert count_available_items(study.reasons, "pilot", Sample()) == {"A0": 2, "A+": 4, "A++": 12}


def test_start_round_rejects_invalid_samples_and_members(study):
    with pytest.raises(UserError, match="13 A0 items, but only 12"):
        start_pilot(study, counts={"A0": 13})
    with pytest.raises(UserError, match="at least two people"):
        study.start_round(study.ana)
    with pytest.raises(UserError, match="project's members"):
        study.start_round(study.ana, Study("q").raj)
    assert not study.reasons.rounds.exists()


def start_drawn_pilot(study, draw, item_count, seed=1):
    name = lifecycle.generate_round_name(study.reasons, "pilot")
    sample = Sample({ANY_STRATUM: item_count}, seed, draw=draw)
    return lifecycle.start_round(
        layer=study.reasons, name=name, kind="pilot", sample=sample, members=[study.ana, study.raj]
    )


def test_spread_draws_the_largest_standard_deviations_that_remain(db):
    study = create_rating_study()
    assert count_available_items(study.reasons, "pilot", Sample(draw="spread")) == {ANY_STRATUM: 5}
    first_round = start_drawn_pilot(study, "spread", 2)
    assert set(list_item_keys(first_round)) == {"poles", "outlier"}
    assert "selected as those whose ratings had the largest standard deviation" in describe_round(first_round)[0]
    assert set(list_item_keys(start_drawn_pilot(study, "spread", 2))) == {"even", "camps"}


def test_bimodal_draws_only_items_that_split_in_two(db):
    study = create_rating_study()
    with pytest.raises(UserError, match="only 3 are available"):
        start_drawn_pilot(study, "bimodal", 4)
    assert list_item_keys(start_drawn_pilot(study, "bimodal", 1)) == ["poles"]
    assert set(list_item_keys(start_drawn_pilot(study, "bimodal", 2))) == {"even", "camps"}


def test_seed_breaks_ties_between_equal_scores(db):
    study = create_rating_study({f"t{index}": [1, 5] for index in range(30)})
    samples = [Sample({ANY_STRATUM: 5}, seed, draw="spread") for seed in (1, 1, 2)]
    first, same_seed, other_seed = (set(draw_sample(study.reasons, "pilot", sample).item_ids) for sample in samples)
    assert first == same_seed != other_seed


def test_nominal_votes_have_no_draw_by_spread(study):
    with pytest.raises(UserError, match="has no draw “spread”"):
        start_drawn_pilot(study, "spread", 1)
    assert "draw" not in study.create_client(study.lea).get("/p/p/rounds/new/").context["form"].fields
