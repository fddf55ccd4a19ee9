import gzip
import re
from pathlib import Path

from django.contrib.staticfiles import finders

SCRIPT_URL = "/static/labeling/screen.js"
ACCEPT_GZIP = {"Accept-Encoding": "gzip"}


def test_static_file_is_compressed_and_revalidated(client):
    content = Path(finders.find("labeling/screen.js")).read_bytes()
    assert client.get(SCRIPT_URL).getvalue() == content

    response = client.get(SCRIPT_URL, headers=ACCEPT_GZIP)
    assert gzip.decompress(response.getvalue()) == content

    response = client.get(SCRIPT_URL, headers=ACCEPT_GZIP | {"If-None-Match": response["ETag"]})
    assert response.status_code == 304
    assert response.getvalue() == b""


def test_page_is_not_compressed(study):
    response = study.create_client(study.ana).get("/p/p/history/", headers=ACCEPT_GZIP)
    assert "My answers" in response.text


def test_labeling_screen_preloads_every_imported_module(study):
    round = study.start_round()
    html = study.create_client(study.ana).get(f"/p/p/rounds/{round.pk}/label/").text
    preloaded_names = re.findall(r'rel="modulepreload" href="/static/([^"]+)"', html)
    preloaded_paths = {Path(finders.find(name)).resolve() for name in preloaded_names}

    imported_paths = set()
    for path in [Path(finders.find("labeling/screen.js")), *preloaded_paths]:
        for specifier in re.findall(r' from "([^"]+)";', path.read_text()):
            imported_paths.add((path.parent / specifier).resolve())
    assert imported_paths
    assert preloaded_paths == imported_paths
