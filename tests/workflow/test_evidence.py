"""The histogram, the voters' explanations and the split by group on the labelling screen."""

import pytest
from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st

from annotation.models import Judgment
from annotation.workflow.items.evidence import select_visible_groups
from annotation.workflow.items.vote_split import build_vote_split
from annotation.workflow.statistics.procedure import describe_round
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from taxonomy.loaders import build_guideline_from_labels
from tests.scales import create_rating_study

EVIDENCE_OPTIONS = {"shows_explanations": True, "split_by": "annotator.age"}


def create_study(ratings, ages):
    """Create one item. `ages` has a character for each of the voters w0, w1 and so on, and a space for no age."""
    study = create_rating_study({"t": ratings})
    for index, age in enumerate(ages):
        attributes = {"age": f"age-{age}"} if age.strip() else {}
        study.project.annotators.filter(name=f"w{index}").update(attributes=attributes)
    return study


def get_card_html(study, round, member=None):
    response = study.create_client(member or study.ana).get(f"/p/p/rounds/{round.pk}/label/")
    [card] = response.context["state"]["cards"]
    return card["html"]


def get_card_text(study, round, member=None):
    return " ".join(strip_tags(get_card_html(study, round, member)).split())


def test_histogram_has_every_point_and_bins_a_long_scale():
    short_scale = build_guideline_from_labels("T", "12345", Shape.SCALE)
    split = build_vote_split({"5": 1, "1": 4}, "A+", short_scale)
    assert split.bars == (("1", 4, 100), ("2", 0, 0), ("3", 0, 0), ("4", 0, 0), ("5", 1, 25))
    assert split.caption == "5 ratings, mean 1.8"
    long_scale = build_guideline_from_labels("T", map(str, range(101)), Shape.SCALE)
    bars = build_vote_split({"0": 1, "9": 1, "100": 1}, "A0", long_scale).bars
    assert (len(bars), bars[0], bars[-1]) == (11, ("0", 2, 100), ("100", 1, 50))


def test_explanations_are_grouped_by_vote_escaped_and_unnamed(db):
    study = create_study([1, 5, 1, 5, 5], "aaaaa")
    highlights = [{"field": "text", "start": 0, "end": 4, "label": "5", "text": "Text"}]
    for name, note in {"w0": "So mild", "w1": "<b>Rude</b>", "w2": "A joke", "w4": "Excluded"}.items():
        Judgment.objects.filter(annotator__name=name).update(note=note)
    Judgment.objects.filter(answer="5").update(highlights=highlights)
    study.project.annotators.filter(name="w4").update(exclusion="Spam")
    round = study.start_round(items=1, shows_explanations=True)
    text = get_card_text(study, round)
    assert text.replace(" ", "").endswith("Voted“1”AjokeSomildVoted“5”Text×2&lt;b&gt;Rude&lt;/b&gt;")
    assert not any(f"w{index}" in get_card_html(study, round) for index in range(5))
    assert "explanations and highlights" in describe_round(round)[-1]
    plain_html = get_card_html(study, study.start_round(items=1, kind="main"))
    assert "histogram" in plain_html
    assert "So mild" not in plain_html


@pytest.mark.parametrize(
    ("ages", "expected_names"),
    [
        ("aaaabbbb", ["age-a", "age-b"]),
        ("aaaaabcd", ["age-a", "All others"]),
        # Showing both large groups would reveal the last voter by subtraction.
        ("aaaabbbc", ["age-a", "All others"]),
        ("aaaabbb ", ["age-a", "All others"]),
        ("aaaaaabb", []),
    ],
)
def test_split_reveals_no_group_of_fewer_than_three(db, ages, expected_names):
    study = create_study([1, 1, 1, 1, 5, 5, 5, 3], ages)
    text = get_card_text(study, study.start_round(items=1, **EVIDENCE_OPTIONS))
    assert [name for name in ("age-a", "age-b", "age-c", "age-d", "All others") if name in text] == expected_names


@given(st.lists(st.integers(1, 6), max_size=5), st.integers(0, 4))
def test_rest_is_empty_or_as_large_as_a_visible_group(sizes, ungrouped_count):
    group_sizes = {str(index): size for index, size in enumerate(sizes)}
    voter_count = sum(sizes) + ungrouped_count
    visible_sizes = [group_sizes[name] for name in select_visible_groups(group_sizes, voter_count)]
    assert all(size >= 3 for size in visible_sizes)
    assert not visible_sizes or voter_count - sum(visible_sizes) not in (1, 2)


def test_viewer_does_not_count_toward_their_own_group(db):
    study = create_study([1, 1, 1, 5, 5], "aaabb")
    study.label_items(study.ana, study.start_round(study.ana, items=1, kind="main", layer=study.votes), "5")
    study.project.annotators.filter(pk=study.ana.annotator_id).update(attributes={"age": "age-b"})
    round = study.start_round(items=1, **EVIDENCE_OPTIONS)
    assert "age-b 1 2 3 4 5 3 ratings, mean 5.0" in get_card_text(study, round, study.raj)
    assert "age-" not in get_card_text(study, round, study.ana)


def test_evidence_is_hidden_while_the_item_awaits_votes(db):
    study = create_study([1, 1, 1, 5, 5, 5], "aaabbb")
    Judgment.objects.update(note="A remark")
    round = study.start_round(items=1, **EVIDENCE_OPTIONS)
    study.start_round(study.ana, items=1, kind="main", layer=study.votes)
    voter_html = get_card_html(study, round, study.ana)
    assert not any(text in voter_html for text in ("A remark", "age-", "histogram"))
    other_html = get_card_html(study, round, study.raj)
    assert "A remark" in other_html
    assert "age-" not in other_html


def test_evidence_needs_the_vote_split_and_a_known_attribute(db):
    study = create_study([1, 1, 5, 5], "aaab")
    with pytest.raises(UserError, match="must also show the vote split"):
        study.start_round(items=1, shows_votes=False, shows_explanations=True)
    with pytest.raises(UserError, match=r"Valid values: annotator\.age"):
        study.start_round(items=1, split_by="annotator.race")
    with pytest.raises(UserError, match="explains no votes"):
        study.start_round(items=1, layer=study.votes, shows_explanations=True)


def test_form_offers_evidence_only_where_the_votes_have_any(study):
    client = study.create_client(study.lea)
    assert not {"shows_explanations", "split_by"} & client.get("/p/p/rounds/new/").context["form"].fields.keys()
    Judgment.objects.update(note="A remark")
    study.project.annotators.update(group="crowd")
    data = {"name": "P", "seed": 1, "a0": 2, "people": [study.ana.pk, study.raj.pk], "shows_votes": "on"}
    client.post("/p/p/rounds/new/", data | {"shows_explanations": "on", "split_by": "group"})
    assert study.reasons.rounds.values_list("shows_explanations", "split_by").get() == (True, "group")
