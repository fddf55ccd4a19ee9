import pytest
from django.core.files.base import ContentFile

from annotation.workflow.jobs.prediction_job import run_prediction_locally
from tests.experiments import list_stored_files, run_test_experiment
from tests.factories import get_visible_text, parse_csv_rows

pytestmark = pytest.mark.usefixtures("fake_child")


def test_lead_labels_a_file_from_the_experiments_page(study):
    experiment = run_test_experiment(study, seeds=1)
    client = study.create_client(study.lea)
    url = f"/p/p/experiments/{experiment.pk}/predictions/"
    assert f'action="{url}"' in client.get(f"/p/p/experiments/{experiment.pk}/").text
    content = b"no,remark,zzz\na,x,What a clown thing\nb,y,What a sunny thing"

    refusal = client.post(url, {"file": ContentFile(content, "new.csv"), "text": "missing"})
    assert "missing" in refusal.context["form"].non_field_errors()[0]
    assert not experiment.predictions.exists()

    page = client.post(url, {"file": ContentFile(content, "new.csv"), "id": "no", "text": "zzz"}, follow=True)
    prediction = experiment.predictions.get()
    assert ("every 1s" in page.text, client.get(f"{url}{prediction.pk}/labels.csv").status_code) == (True, 404)
    run_prediction_locally(prediction)
    fragment = client.get(url, headers={"HX-Request": "true"})
    assert ("every 1s" in fragment.text, "Download CSV Model-labelled" in get_visible_text(fragment)) == (False, True)
    rows = parse_csv_rows(client.get(f"{url}{prediction.pk}/labels.csv").getvalue())
    assert [(row["item"], row["predicted"]) for row in rows] == [("a", "1"), ("b", "0")]

    client.post(f"{url}{prediction.pk}/delete/")
    assert (experiment.predictions.count(), list_stored_files(study, "labelled")) == (0, [])
