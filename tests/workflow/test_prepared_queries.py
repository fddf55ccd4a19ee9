"""`prepare_query` depends on Django's SQL compiler, so these tests compare it with ordinary querysets."""

import pytest
from django.db.models.functions import Length

from annotation.db.prepared import MAX_PREPARED_LIST_LENGTH, prepare_delete, prepare_query, prepare_update
from annotation.models import Item, Judgment


def query_judgments(round_id, item_ids):
    return Judgment.objects.filter(round=round_id, item__in=item_ids).select_related("item").order_by("pk")


def query_judgment_values(round_id, item_ids):
    return query_judgments(round_id, item_ids).counted().values_list("item__texts", "saved_at", "unsure")


@pytest.mark.parametrize("build_queryset", [query_judgments, query_judgment_values])
def test_prepared_query_matches_the_queryset(study, build_queryset):
    fetch_rows = prepare_query(build_queryset)
    round_id = study.votes.rounds.get().pk
    all_item_ids = list(study.project.items.values_list("pk", flat=True))
    for item_ids in (all_item_ids[:2], all_item_ids[2:4], all_item_ids[:1], [], all_item_ids):
        assert fetch_rows(round_id, item_ids) == list(build_queryset(round_id, item_ids))
        assert len(fetch_rows(round_id, item_ids)) == 5 * len(item_ids)
    assert fetch_rows(round_id + 1, all_item_ids[:2]) == []


def test_prepared_query_supports_select_related(study, django_assert_num_queries):
    round_id = study.votes.rounds.get().pk
    item = study.project.items.first()
    with django_assert_num_queries(1):
        assert prepare_query(query_judgments)(round_id, [item.pk])[0].item.texts == item.texts


def test_prepared_query_rejects_an_unused_argument(db):
    with pytest.raises(TypeError, match="does not reach"):
        prepare_query(lambda round_id: Judgment.objects.filter(round=7))(1)


def test_prepared_query_builds_each_kind_of_row(study):
    key = study.project.items.last().key
    for select in (
        lambda items: items.values("key", "texts"),
        lambda items: items.values_list("texts", flat=True),
        lambda items: items.values_list("pk", "split"),
    ):
        fetch_rows = prepare_query(lambda key, select=select: select(Item.objects.filter(key=key)))
        assert fetch_rows(key) == list(select(Item.objects.filter(key=key))) != []
    [item] = prepare_query(lambda key: Item.objects.filter(key=key).annotate(length=Length("key")))(key)
    assert (item.key, item.length) == (key, len(key))


@pytest.mark.parametrize("row_count", [0, 2, MAX_PREPARED_LIST_LENGTH + 1])
def test_prepared_writes_change_only_the_given_rows(study, row_count):
    ids = list(Judgment.objects.values_list("pk", flat=True))
    assert len(ids) > row_count
    prepare_update(lambda ids, revision: (Judgment.objects.filter(pk__in=ids), {"revision": revision}))(
        ids[:row_count], 7
    )
    assert set(Judgment.objects.filter(revision=7).values_list("pk", flat=True)) == set(ids[:row_count])
    prepare_delete(lambda ids: Judgment.objects.filter(pk__in=ids))(ids[:row_count])
    assert set(Judgment.objects.values_list("pk", flat=True)) == set(ids[row_count:])
