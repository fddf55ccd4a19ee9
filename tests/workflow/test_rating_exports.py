"""The mean and the standard deviation of ratings in exports."""

import io
import statistics

import pyarrow.parquet
import pytest
from django.test import Client

from annotation.workflow.projects.credentials import create_token
from tests.factories import export_bytes, get_final_labels, import_content, parse_csv_rows
from tests.scales import import_ratings

pytestmark = pytest.mark.usefixtures("db")
RATINGS = [1, 1, 1, 2, 3, 3, 4, 4, 5, 5]


@pytest.mark.parametrize("content", ["final", "soft"])
def test_item_rows_have_the_median_mean_and_standard_deviation(content):
    import_ratings({"many": RATINGS, "one": [4]})
    rows = pyarrow.parquet.read_table(io.BytesIO(export_bytes(content=content, file_format="parquet"))).to_pylist()
    assert [(row["label"], row["rating_mean"], row["rating_std"]) for row in rows] == [
        ("3", 2.9, pytest.approx(statistics.stdev(RATINGS))),
        ("4", 4, None),
    ]


def test_final_ratings_import_again():
    import_ratings({"many": RATINGS})
    import_content(export_bytes(content="final"), project="q")
    assert get_final_labels("q") == {"many": "3"}


def test_nominal_labels_have_no_mean(study):
    assert "rating_mean" not in parse_csv_rows(export_bytes(content="soft"))[0]


def test_api_lists_the_mean_and_standard_deviation(study):
    import_ratings({"new": RATINGS}, layer_name="rating")
    client = Client(headers={"Authorization": f"Bearer {create_token(project=study.project, name='Test')}"})
    [row] = client.get("/api/v1/projects/p/final-labels/?layer=rating").json()["results"]
    assert (row["rating_mean"], row["rating_std"]) == (2.9, pytest.approx(statistics.stdev(RATINGS)))
    assert client.get("/api/v1/projects/p/final-labels/?layer=votes").json()["results"][0]["rating_mean"] is None
