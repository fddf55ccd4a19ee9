"""The methods paragraph and the dataset card accurately describe every round configuration."""

import io
from zipfile import ZipFile

import pytest

from annotation.models import Item, Project
from annotation.workflow.exporting.releases import build_release
from annotation.workflow.guidelines.publishing import publish_guideline
from annotation.workflow.items import text_erasure
from annotation.workflow.rounds import lifecycle
from annotation.workflow.rounds.sampling import ANY_STRATUM, Sample
from annotation.workflow.statistics import select_judgments
from annotation.workflow.statistics.methods_text import build_methods_paragraph
from taxonomy import editing
from tests.factories import Study, import_content

RANKING = [f"t{number}" for number in range(36)]
RANDOM_PREFIX = "The 2 items of the round “R” were drawn at random"
RANKED_PREFIX = "The 2 items of the round “R” were not sampled randomly, but ranked highest by a model as"
INDEPENDENCE_CLAUSE = "Annotators worked independently under version 1 of the guideline"
VOTE_SPLIT_SENTENCE = f"{INDEPENDENCE_CLAUSE}, and saw each item with the split of its votes, where available."


def run_round(study, name="R", kind="pilot", layer=None, sample=None, **options):
    """Start a round, have ana and raj label all that they can claim, and close it."""
    layer = layer or study.reasons
    sample = Sample(**{"counts": {"A0": 2}, "seed": 7} | (sample or {}))
    members = [study.ana, study.raj]
    round = lifecycle.start_round(layer=layer, name=name, kind=kind, sample=sample, members=members, **options)
    round.participants.update(is_briefed=True)
    for member in members:
        while item_ids := study.claim_items(member, round).item_ids:
            study.save_answer(member, round, item_ids[0], ["Noise" if layer.name == "reasons" else "1"])
    lifecycle.set_round_state(round=round, is_open=False)
    return round


def get_paragraph(layer, round_name=""):
    return build_methods_paragraph(select_judgments(layer=layer, round_name=round_name))


def get_card(study, keep=("metadata",)):
    with build_release(project=Project.objects.get(pk=study.project.pk), keep=keep).file as file:
        return ZipFile(io.BytesIO(file.read())).read("p-release/README.md").decode().replace("\\", "")


def assert_described(study, round, expected):
    assert expected in get_paragraph(study.project.layers.get(pk=round.layer_id), round.name)
    assert get_card(study).count(expected) == 1


@pytest.fixture
def study(db):
    study = Study()
    Item.objects.update(metadata={"source": "forum-x"})
    return study


@pytest.mark.parametrize("kind", ["pilot", "main"])
@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ({}, f"{RANDOM_PREFIX} (2 at agreement level A0; seed 7)."),
        (
            {"counts": {"A+": 1, "A0": 1}},
            f"{RANDOM_PREFIX} (1 at agreement level A0 and 1 at agreement level A+; seed 7).",
        ),
        ({"counts": {ANY_STRATUM: 1}}, "The 1 item of the round “R” was drawn at random (seed 7)."),
        ({"split": "test"}, f"{RANDOM_PREFIX} (2 at agreement level A0; from the test split; seed 7)."),
        ({"label": "1"}, f"{RANDOM_PREFIX} (2 at agreement level A0; among those labelled “1”; seed 7)."),
        (
            {"metadata_field": "source", "metadata_value": "forum-x"},
            f"{RANDOM_PREFIX} (2 at agreement level A0; where source is “forum-x”; seed 7).",
        ),
        (
            {"likeliest": "Word_Play", "ranking": RANKING},
            f"{RANKED_PREFIX} likely examples of “Word play” (2 at agreement level A0).",
        ),
    ],
    ids=["level", "levels", "one item", "split", "label", "metadata", "ranked"],
)
def test_sampling_sentence_lists_method_and_filters(study, kind, sample, expected):
    assert_described(study, run_round(study, kind=kind, sample=sample), f"{expected} {VOTE_SPLIT_SENTENCE}")


def test_pooled_rounds_describe_the_ranked_round_but_not_the_import(study):
    sample = {"counts": {ANY_STRATUM: 2}, "likeliest": "dispute", "ranking": RANKING}
    run_round(study, kind="main", layer=study.votes, sample=sample)
    for text in (get_paragraph(study.votes), get_card(study)):
        assert text.count(f"{RANKED_PREFIX} likely disputes. {INDEPENDENCE_CLAUSE}.") == 1
        assert text.count("worked independently") == 1
        assert "at random" not in text


@pytest.mark.parametrize("is_pilot", [False, True])
def test_imported_round_has_no_procedure(study, is_pilot):
    lifecycle.set_is_pilot(round=study.votes.rounds.get(), is_pilot=is_pilot)
    for text in (get_paragraph(study.votes), get_card(study)):
        assert "5 annotators gave 180 judgments on 36 items" in text
        assert "at random" not in text
        assert "independently" not in text


def test_repeated_sample_inherits_its_ranking(study):
    source = run_round(study, "First", sample={"likeliest": "Noise", "ranking": RANKING})
    for name in ("Second", "R"):
        source = run_round(study, name, sample={"counts": {ANY_STRATUM: 2}, "same_as": source.pk})
    expected = "(from the items of the round “Second”). A model had selected those items as likely examples of"
    assert_described(study, source, f"The 2 items of the round “R” were all the eligible items {expected}")


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ({"counts": {ANY_STRATUM: 36}}, "The 36 items of the round “R” were all the eligible items."),
        ({"counts": {ANY_STRATUM: 35}}, "The 35 items of the round “R” were drawn at random (seed 7)."),
        ({"counts": {"A0": 12}}, "were all the eligible items (12 at agreement level A0)."),
        (
            {"counts": {"A0": 12, "A+": 1}},
            "were drawn at random (all 12 eligible at agreement level A0 and 1 at agreement level A+; seed 7).",
        ),
        (
            {"counts": {ANY_STRATUM: 1}, "likeliest": "Noise", "ranking": ["t0"]},
            "The 1 item of the round “R” was the only eligible item that a model had scored.",
        ),
    ],
    ids=["all items", "all but one", "one level", "one of two levels", "ranked"],
)
def test_sampling_sentence_reports_an_exhausted_pool(study, sample, expected):
    assert_described(study, run_round(study, sample=sample), expected)


@pytest.mark.parametrize("item_count", [2, 12])
def test_sampling_sentence_without_pool_sizes_holds_for_any_pool(study, item_count):
    round = run_round(study, sample={"counts": {"A0": item_count}})
    assert round.sample.pop("pool_sizes") == {"A0": 12}
    round.save(update_fields=["sample"])
    expected = "were taken from the eligible items, at random where there were more than needed"
    assert_described(study, round, f"{expected} ({item_count} at agreement level A0; seed 7).")


@pytest.mark.parametrize(("first_kind", "kind"), [("pilot", "pilot"), ("pilot", "main"), ("main", "main")])
def test_later_round_draws_from_the_remaining_items(study, first_kind, kind):
    run_round(study, "First", first_kind)
    expected = f"{RANDOM_PREFIX} (2 at agreement level A0; among those that earlier rounds left available; seed 7)."
    assert_described(study, run_round(study, kind=kind), expected)


def test_relabelling_round_names_its_labels_and_replaces_votes(study):
    guideline = editing.upsert_entry(study.votes.guideline, "labels", "1", {"definition": "Rude"})
    version = publish_guideline(layer=study.votes, guideline=guideline)
    round = run_round(study, kind="main", layer=study.votes, sample={"counts": {ANY_STRATUM: 2}, "again": ("1",)})
    expected = (
        f"{RANDOM_PREFIX} (among those labelled “1” under an earlier version of the guideline; seed 7)."
        f" Annotators worked independently under version {version.number} of the guideline."
        " Once an item had all its judgments in this round, they replaced its earlier ones."
    )
    assert_described(study, round, expected)


@pytest.mark.parametrize(
    ("options", "has_context", "expected"),
    [
        ({"shows_votes": False}, True, f"{INDEPENDENCE_CLAUSE}."),
        ({"shows_context": True}, False, VOTE_SPLIT_SENTENCE),
        ({"shows_context": True}, True, "each item with its context and the split of its votes, where available."),
    ],
)
def test_display_sentence_lists_context_and_votes(study, options, has_context, expected):
    Project.objects.update(has_context=has_context)
    study.project.refresh_from_db()
    assert_described(study, run_round(study, **options), expected)


def test_items_without_votes_show_no_vote_split(db):
    study = Study()
    import_content("id,text,split\nn1,New one,new\nn2,New two,new")
    assert_described(
        study, run_round(study, sample={"counts": {ANY_STRATUM: 2}, "split": "new"}), f"{INDEPENDENCE_CLAUSE}."
    )


def test_answers_given_with_a_suggestion_are_reported(study):
    sample = {"counts": {ANY_STRATUM: 2}, "likeliest": "Noise", "ranking": RANKING}
    round = run_round(study, kind="main", sample=sample, suggestions={"t0": "Noise"})
    assert_described(study, round, "A model’s suggestion was shown on 1 item")
    assert_described(study, round, "2 annotators gave 2 judgments on 1 item")
    assert_described(study, round, "These counts and figures leave out 2 answers")


def test_round_with_no_blind_answers_does_not_hide_the_pilot(study):
    run_round(study, "Pilot")
    run_round(study, kind="main", sample={"counts": {"A+": 2}}, suggestions=dict.fromkeys(RANKING, "Noise"))
    card = get_card(study)
    assert "These figures are from the round “Pilot”" in card
    assert "A model’s suggestion was shown on 2 items" in card


def test_card_describes_a_round_without_overlap(study):
    run_round(study, kind="main", judgments_wanted=1, sample={"likeliest": "Noise", "ranking": RANKING})
    assert get_paragraph(study.reasons) == ""
    assert f"so agreement is not known.\n\n{RANKED_PREFIX} likely examples" in get_card(study)


def test_double_labelled_share_is_counted(study):
    round = run_round(study, kind="main", judgments_wanted=1, double_share=0.5, sample={"counts": {"A0": 4}})
    assert_described(study, round, "2 annotators gave 6 judgments on 4 items")
    assert_described(study, round, "Agreement is measured on the 2 items with two or more judgments. The 4 items")
    assert_described(study, round, "disagreed on the primary label of 0 of 2 items")


def test_erased_items_are_reported(study):
    round = study.start_round(items=3)
    for member in (study.ana, study.raj):
        study.label_items(member, round, "Noise")
    text_erasure.erase_items(project=study.project, keys=[round.slots.latest("pk").item.key])
    assert_described(study, round, "The 3 items of the round “Pilot 1” were drawn at random (3 at agreement level A0")
    assert_described(study, round, "Erasure later removed 1 of them from the round.")


def test_default_card_omits_the_metadata_filter_value(study):
    run_round(study, sample={"metadata_field": "source", "metadata_value": "forum-x"})
    card = get_card(study, keep=())
    assert "filtered by a metadata field" in card
    assert "forum-x" not in card


def test_card_names_models_in_a_mixed_round(study):
    import_content("id,annotator,label\nt0,gpt,1", by_model=True)
    assert "| import | import | people and models |" in get_card(study)
