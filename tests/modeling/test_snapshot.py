import json
from dataclasses import asdict, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modeling.data.text import clean_text
from modeling.snapshot import Example, Snapshot
from taxonomy.errors import UserError
from tests.modeling.corpora import REASONS, build_example, build_meals_snapshot, build_test_snapshot

example_strategy = st.builds(
    Example,
    key=st.text(),
    texts=st.lists(st.text(), min_size=1, max_size=3).map(tuple),
    split=st.sampled_from(["", "train", "other"]),
    label=st.sampled_from([None, "no", "yes"]),
    votes=st.dictionaries(st.sampled_from(["no", "yes"]), st.integers(1, 9)),
    level=st.sampled_from([None, "A0"]),
    reasons=st.sampled_from([(), ("Sarcasm",), ("Sarcasm", "Word_Play")]),
)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(example_strategy, max_size=4), st.sampled_from([None, REASONS]))
def test_snapshot_round_trips_through_bytes(examples, reasons):
    snapshot = build_test_snapshot(*examples, reasons=reasons)
    assert Snapshot.from_bytes(snapshot.to_bytes()) == snapshot


def test_snapshot_bytes_are_independent_of_vote_order():
    example = build_example("a", "train", no=1, yes=2)
    assert (
        build_test_snapshot(example).to_bytes()
        == build_test_snapshot(replace(example, votes={"yes": 2, "no": 1})).to_bytes()
    )


@pytest.mark.parametrize("data", [b"", b"[]", b'{"format": 1}', build_meals_snapshot().to_bytes()[:-9]], ids=range(4))
def test_damaged_snapshot_is_rejected(data):
    with pytest.raises(UserError, match="not a Dissensus snapshot"):
        Snapshot.from_bytes(data)


def test_snapshot_of_a_newer_format_is_rejected():
    with pytest.raises(UserError, match="has format 4"):
        Snapshot.from_bytes(build_meals_snapshot().to_bytes().replace(b'"format":3', b'"format":4'))


def test_example_with_an_unknown_key_is_rejected():
    with pytest.raises(UserError, match="not a Dissensus snapshot"):
        Snapshot.from_bytes(build_meals_snapshot().to_bytes().replace(b'"voters"', b'"raters"'))


def test_example_record_stores_every_field():
    example = Example("a", ("tea",), "dev", "no", {"no": 1}, "A0", ("Sarcasm",), "menu", {"ana": "no"})
    example = replace(example, fields={"field:topic": ("food",)}, spans=(("tea", "why:food", 2),))
    [restored] = Snapshot.from_bytes(build_test_snapshot(example).to_bytes()).examples
    assert asdict(restored) == asdict(example)
    assert len(example.to_record()) == len(asdict(example))


def test_snapshot_of_format_1_opens():
    document = json.loads(build_meals_snapshot().to_bytes()) | {"format": 1}
    del document["unvoted"]
    for example in document["examples"]:
        del example["voters"], example["fields"], example["spans"]
    assert Snapshot.from_bytes(json.dumps(document).encode()) == replace(build_meals_snapshot(), format_version=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<user> <user>  <user> fish &amp; chips <url> <url>", "<user> fish & chips <url>"),
        ("<user> and <user> <url>", "<user> and <user> <url>"),
        ("this&not that\n&#x1F600;", "this&not that 😀"),
    ],
)
def test_clean_text_decodes_entities_and_collapses_placeholders(text, expected):
    assert clean_text(text) == expected
