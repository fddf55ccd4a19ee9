"""Searching items. On each database the results must equal those computed in Python."""

import pytest
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.db.bulk import SEARCH_TABLE
from annotation.db.search_index import (
    build_matching_ids_sql,
    compact_search_index,
    index_items,
    is_search_index_outdated,
)
from annotation.db.search_terms import extract_key_terms, extract_text_terms
from annotation.models import Item, Project
from annotation.workflow.archives.loader import load_archive
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.importing.undo import find_latest_import, undo_import
from annotation.workflow.items.item_queries import find_items
from annotation.workflow.items.text_erasure import erase_items
from annotation.workflow.operations.upgrading import upgrade_database
from annotation.workflow.projects.project_deletion import delete_project
from tests.factories import import_content
from tests.pages.routes import create_token_client

TEXTS = {
    "train/2174": "It wasn\u2019t Trump\u2019s #MaskUp idea, @Jo_Ann!",
    "test/2174": "Don can't maskup the train",
    "zh": "我们今天去北京大学用iPhone拍照",
    "ja": "東京でｶﾞｲﾄﾞを探す",
    "th": "ฉันชอบกินข้าวผัด",
    "ko": "서울에서 만나요",
    "hi": "मुझे किताब पसंद है",
    "ar": "ذَهَبَ الوَلَدُ",
    "tr": "\u0130stanbul \u0131\u015f\u0131k",
    "el": "Η οδός",
    "de": "Die Straße ist scho\u0308n",
    "emoji": "great\U0001f44d\U0001f3fd\u2764\ufe0f \U0001f1e9\U0001f1ea",
    "a b_c": 'cats NOT "dogs"',
}
EXPECTED_KEYS = {
    "train/2174": ["wasn't", "IDEA trump", "#maskup", "@jo_ann", "Train/2174"],
    "train/2174,test/2174": ["2174", "maskup"],
    "test/2174": ["train", "can\u2019t"],
    "zh": ["北京", "大学 今天", "北", "IPHONE"],
    "ja": ["ガイド", "東京"],
    "th": ["ข้าว"],
    "ko": ["서울"],
    "hi": ["किताब"],
    "ar": ["الولد"],
    "tr": ["istanbul", "I\u015eIK"],
    "el": ["ΟΔΟΣ"],
    "de": ["STRASSE", "SCHÖN"],
    "emoji": ["\U0001f44d", "\u2764 great", "\U0001f1e9\U0001f1ea"],
    "a b_c": ["a b_c", "cats NOT dogs", '"dogs', "cats*"],
    "": ["test", "217", "don't", "京北", "कातिब", "cats OR idea", "terms:cats", "%", '"', "\U0001f1ea\U0001f1e9", ":1"],
}


def create_items(texts_by_key, slug="p"):
    project = Project.objects.create(name=slug, slug=slug)
    Item.objects.bulk_create(Item(project=project, key=key, texts=[["text", text]]) for key, text in texts_by_key)
    index_items(project.items.all())
    return project


def search_keys(query, slug="p"):
    project = Project.objects.get(slug=slug)
    keys = [item.key for item in find_items(project=project, viewer=None, q=query)]
    matches = Item.objects.filter(pk__in=build_matching_ids_sql(project.pk, query))
    assert [item.key for item in matches.order_by("pk")] == keys
    return keys


def count_orphaned_index_rows():
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT count(*) FROM {SEARCH_TABLE} WHERE rowid NOT IN (SELECT id FROM annotation_item)")
        return cursor.fetchone()[0]


def test_search_finds_words_in_each_script(db):
    create_items(TEXTS.items())
    create_items(TEXTS.items(), "other")
    expected = {query: keys for keys, queries in EXPECTED_KEYS.items() for query in queries}
    assert {query: ",".join(search_keys(query)) for query in expected} == expected


CHARACTERS = st.sampled_from("aAbß ''\u2019#@/%:\"\\*(),{}_京北ก\u0301") | st.characters(
    exclude_categories=["Cs", "Cc"]
)


@settings(max_examples=60)
@given(texts=st.lists(st.text(CHARACTERS, min_size=1, max_size=12), min_size=1, max_size=6, unique=True))
def test_database_finds_the_items_that_have_the_terms_of_the_query(rolled_back, texts):
    rows = list(zip(reversed(texts), texts, strict=True))
    with rolled_back():
        create_items(rows)
        for query in {*texts, *(text[:2] for text in texts)}:
            text_terms = set(extract_text_terms(query))
            expected = [
                key
                for key, text in rows
                if set(extract_key_terms(query)) <= set(extract_key_terms(key))
                or (text_terms and text_terms <= set(extract_text_terms(text)))
            ]
            assert search_keys(query) == expected


@pytest.mark.parametrize("text", ["ж" * 5000, " ".join(f"w{number}" for number in range(1500))], ids=["word", "words"])
def test_long_text_is_found_by_itself(db, text):
    create_items([("long", text)])
    assert search_keys(text) == ["long"]


@pytest.mark.parametrize("max_listed_ids", [1, 1000])
@pytest.mark.parametrize("filters", [{"split": "test"}, {"level": "A0"}, {"layer": "votes", "label": "1"}])
def test_search_intersects_with_the_other_filters(study, monkeypatch, filters, max_listed_ids):
    monkeypatch.setattr("annotation.db.search_index.MAX_LISTED_IDS", max_listed_ids)
    items = list(find_items(project=study.project, viewer=study.lea, **filters))
    assert 1 < len(items) < study.project.items.count()
    assert list(find_items(project=study.project, viewer=study.lea, q="number thing", **filters)) == items
    assert list(find_items(project=study.project, viewer=study.lea, q=items[-1].key, **filters)) == items[-1:]
    assert not find_items(project=study.project, viewer=study.lea, q="thing", **filters | {"split": "unknown"})


def test_empty_search_result_explains_whole_word_matching(study):
    client = study.create_client(study.lea)
    assert "Words match whole" in client.get("/p/p/items/?q=thin").text
    assert "Words match whole" not in client.get("/p/p/items/?q=thing").text


def test_api_pages_through_search_results(study):
    client = create_token_client(study)
    keys = []
    url = "/api/v1/projects/p/items/?q=thing&page_size=10"
    while url:
        page = client.get(url).json()
        keys += [item["key"] for item in page["results"]]
        url = page["next"]
    assert keys == [f"t{number}" for number in range(36)]


def test_index_follows_imports_undo_archives_erasure_and_deletion(db):
    import_content("id,annotator,label\na,ana,x\nb,ana,y\n")
    project = Project.objects.get()
    assert (search_keys("a"), search_keys("red")) == (["a"], [])
    for _ in range(2):
        import_content("id,text\na,red fox\nb,red hen\nc,red ant\n")
        assert (search_keys("red"), search_keys("fox red"), search_keys("a")) == (["a", "b", "c"], ["a"], ["a"])
        undo_import(transfer=find_latest_import(project))
        assert (search_keys("red"), search_keys("c"), search_keys("a")) == ([], [], ["a"])
    import_content("id,text\na,red fox\nb,red hen\n")
    copy = load_archive(file=write_archive(project=Project.objects.get()).file, name="copy")
    erase_items(project=project, keys=["a"])
    assert (search_keys("red"), search_keys("a"), search_keys("red", "copy")) == (["b"], ["a"], ["a", "b"])
    delete_project(project=copy, typed_name="copy")
    assert (search_keys("red"), count_orphaned_index_rows()) == (["b"], 0)


def test_sqlite_index_survives_more_compactions_than_fts5_has_levels(db, monkeypatch):
    create_items([("a", "red fox")])
    # Without this, an index so small would be rebuilt each time.
    monkeypatch.setattr("annotation.db.search_index.MAX_PAGES_TO_REBUILD", 0)
    if connection.vendor == "sqlite":
        create_items([(str(number), f"word{number}") for number in range(1000)], "other")
        for _ in range(2100):
            compact_search_index(Item.objects.all())
    assert search_keys("fox") == ["a"]


def test_upgrade_rebuilds_a_sqlite_index_of_another_unicode_version(db, monkeypatch):
    create_items([("a", "red fox")])
    monkeypatch.setattr("unicodedata.unidata_version", "99.0.0")
    monkeypatch.setattr("annotation.workflow.operations.upgrading._back_up_sqlite_database", lambda: None)
    assert is_search_index_outdated() == (connection.vendor == "sqlite")
    upgrade_database()
    assert (is_search_index_outdated(), search_keys("fox")) == (False, ["a"])
