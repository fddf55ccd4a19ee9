import pytest

from annotation.db.bulk import iter_raw_batches
from annotation.models import Item


@pytest.mark.django_db
def test_queryset_that_is_empty_without_a_query_yields_no_batch():
    for items in (Item.objects.none(), Item.objects.filter(pk__in=[])):
        assert list(iter_raw_batches(items.values_list("pk"), 10)) == []
