from collections import Counter

import pytest
from django.db import transaction
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from annotation.models import Judgment
from tests.factories import get_agreement, import_content
from tests.formats.layouts import ANONYMOUS_LAYOUTS, HEADERLESS_LAYOUTS, NAMED_LAYOUTS, Study

LABEL_SETS = [["neg", "neu", "pos"], ["0", "1"], ["1", "2", "3", "4", "5"], ["-1", "0", "1"], ["not ironic", "ironía"]]


@st.composite
def draw_study(draw):
    annotators = ["ana", "bo", "cy", "Dénes", "w17"][: draw(st.integers(2, 5))]
    labels = draw(st.sampled_from(LABEL_SETS))
    label_strategy = st.sampled_from(labels)
    complete_votes = draw(st.fixed_dictionaries(dict.fromkeys(annotators, label_strategy)))
    partial_votes = st.dictionaries(st.sampled_from(annotators), label_strategy, min_size=1)
    return Study(annotators, labels, [complete_votes, *draw(st.lists(partial_votes, min_size=2, max_size=12))])


def import_layout(write_layout, study):
    """Return the stored (item key, annotator, label) rows and the agreement document, and roll the import back."""
    name, content, options = write_layout(study)
    with transaction.atomic():
        import_content(content, name, **options)
        judgments = Counter(Judgment.objects.values_list("item__key", "annotator__name", "answer"))
        document = get_agreement()
        transaction.set_rollback(True)
    return judgments, document


def summarize_document(document):
    coefficients = {name: estimate["value"] for name, estimate in document["coefficients"].items()}
    return coefficients | document["levels"] | {"items": document["items"], "judgments": document["judgments"]}


def list_item_votes(judgments):
    votes_by_item = {}
    for key, _, label in judgments.elements():
        votes_by_item.setdefault(key, []).append(label)
    return {key: sorted(votes) for key, votes in votes_by_item.items()}


@pytest.mark.django_db
# An example takes about a second, so shrinking would take minutes.
@settings(max_examples=5, phases=[Phase.generate])
@given(study=draw_study())
def test_every_layout_gives_the_same_judgments_and_coefficients(study):
    expected_judgments = Counter((key, annotator, label) for key, _, annotator, label in study.judgments)
    expected_votes = list_item_votes(expected_judgments)
    _, expected_document = import_layout(NAMED_LAYOUTS[0], study)
    for write_layout in [*NAMED_LAYOUTS, *HEADERLESS_LAYOUTS, *ANONYMOUS_LAYOUTS]:
        judgments, document = import_layout(write_layout, study)
        layout_name = write_layout.__name__
        assert summarize_document(document) == pytest.approx(summarize_document(expected_document)), layout_name
        if write_layout in NAMED_LAYOUTS:
            assert judgments == expected_judgments, layout_name
        elif write_layout in HEADERLESS_LAYOUTS:
            assert sorted(list_item_votes(judgments).values()) == sorted(expected_votes.values()), layout_name
            assert document["annotators"] == len(study.annotators), layout_name
        else:
            assert (list_item_votes(judgments), document["pairs"]) == (expected_votes, []), layout_name
