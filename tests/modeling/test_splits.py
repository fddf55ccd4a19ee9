from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modeling.data.splits import build_folds, build_splits, find_leaked_examples
from modeling.snapshot import Snapshot
from taxonomy.guideline import Guideline, pack_answer
from tests.modeling.corpora import build_example, build_test_snapshot


def get_split_names(*examples):
    splits = build_splits(build_test_snapshot(*examples))
    return {example.key: name for name in ("train", "dev", "test") for example in getattr(splits, name)}


def test_corpus_splits_are_used_and_other_items_are_excluded():
    examples = [
        build_example("a", "train"),
        build_example("b", "test"),
        build_example("c", ""),
        build_example("d", "extra"),
    ]
    assert get_split_names(*examples) == {"a": "train", "b": "test"}


def test_generated_split_is_stratified():
    examples = [build_example(f"no {index}", "", no=2) for index in range(100)] + [
        build_example(f"yes {index}", "", yes=2) for index in range(10)
    ]
    sizes = Counter((key.split()[0], name) for key, name in get_split_names(*examples).items())
    assert [sizes["no", name] for name in ("train", "dev", "test")] == [70, 10, 20]
    assert [sizes["yes", name] for name in ("train", "dev", "test")] == [7, 1, 2]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2), st.booleans()), max_size=60))
def test_duplicate_texts_share_a_split_regardless_of_case_label_and_order(rows):
    examples = [
        build_example(str(key), "", no=1, yes=yes, text=f"TEXT  {number}" if is_uppercase else f"text {number}")
        for key, (number, yes, is_uppercase) in enumerate(rows)
    ]
    names = get_split_names(*examples)
    assert len({(number, names[str(key)]) for key, (number, _, _) in enumerate(rows)}) == len({row[0] for row in rows})
    assert get_split_names(*reversed(examples)) == names


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(["", *"abcdefghijkl"])), max_size=30))
def test_no_document_or_text_spans_two_splits(rows):
    examples = [
        build_example(str(key), "", no=2, text=str(text), document=document)
        for key, (text, document) in enumerate(rows)
    ]
    names = get_split_names(*examples)
    for first, second in combinations(examples, 2):
        if first.texts == second.texts or "" != first.document == second.document:
            assert names[first.key] == names[second.key]
    assert get_split_names(*reversed(examples)) == names


def test_leak_detection_finds_test_texts_in_the_training_split():
    examples = [
        build_example("a", "train", 2, text="Tea &amp; cake"),
        build_example("b", "test", 2, text="tea & cake"),
        build_example("c", "test", 2),
    ]
    assert [example.key for example in find_leaked_examples(build_splits(build_test_snapshot(*examples)))] == ["b"]


def test_changing_one_label_moves_at_most_five_items():
    def build_labelled_example(index, is_yes):
        return build_example(str(index), "", yes=2) if is_yes else build_example(str(index), "", no=2)

    examples = [build_labelled_example(index, is_yes=index % 3 == 0) for index in range(200)]
    before = get_split_names(*examples)
    for index in range(0, 200, 7):
        changed_examples = examples.copy()
        changed_examples[index] = build_labelled_example(index, is_yes=index % 3 != 0)
        after = get_split_names(*changed_examples)
        assert sum(before[key] != after[key] for key in before) <= 5


def build_snapshot_with_rare_sets(copy_count):
    """The snapshot has 100 items of one label, and 100 in label sets that each occur `copy_count` times."""
    rare_sets = [pack_answer(pair) for pair in combinations("abcdefghijklmno", 2)][: 100 // copy_count]
    answers = ["a"] * 100 + rare_sets * copy_count
    examples = [
        replace(build_example(str(index), ""), label=answer, votes={answer: 1}) for index, answer in enumerate(answers)
    ]
    task = Guideline(title="Sets", shape="set", labels=[{"key": key, "name": key} for key in "abcdefghijklmno"])
    return Snapshot(task, None, tuple(examples))


def count_multi_label_items(snapshot):
    splits = build_splits(snapshot)
    return [sum(example.label != "a" for example in split) for split in (splits.train, splits.dev, splits.test)]


@pytest.mark.parametrize("copy_count", [1, 2, 4, 5])
def test_rare_label_sets_are_split_in_proportion(copy_count):
    assert count_multi_label_items(build_snapshot_with_rare_sets(copy_count)) == [70, 10, 20]


def test_labels_that_occur_once_are_spread_over_the_folds():
    snapshot = build_test_snapshot(
        *(replace(build_example(str(index), ""), label=f"label{index}") for index in range(20))
    )
    assert [len(fold.test) for fold in build_folds(snapshot, 5)] == [4] * 5


def test_stored_snapshot_of_format_2_keeps_the_split_that_its_predictions_cover():
    stored = build_snapshot_with_rare_sets(1).to_bytes().replace(b'"format":3', b'"format":2')
    snapshot = Snapshot.from_bytes(stored)
    assert count_multi_label_items(snapshot) == [100, 0, 0]
    assert snapshot.to_bytes() == stored
