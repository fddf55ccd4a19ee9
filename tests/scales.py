"""Test data for layers whose answers are ratings."""

from tests.factories import Study, import_content

RATINGS_BY_ITEM = {
    "same": [2, 2, 2, 2],
    "near": [1, 2, 2, 2],
    "outlier": [1, 1, 1, 5],
    "even": [1, 2, 4, 5],
    "poles": [1, 1, 5, 5],
    "camps": [1, 1, 4, 4],
}


def import_ratings(ratings_by_item, **options):
    """Import each item's ratings from the annotators w0, w1 and so on."""
    lines = ["id,text,annotator,label"]
    for key, ratings in ratings_by_item.items():
        lines += [f"{key},Text {key},w{index},{rating}" for index, rating in enumerate(ratings)]
    return import_content("\n".join(lines), read_options={"shape": "scale"}, **options)


def create_rating_study(ratings_by_item=RATINGS_BY_ITEM):
    import_ratings(ratings_by_item)
    return Study(items=0)
