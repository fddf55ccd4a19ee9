"""Spellings that a new layer must not take for labels unasked, and advice about conflicting answers."""

import pytest

from annotation.models import Judgment
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from taxonomy.errors import UserError
from tests.factories import export_bytes, import_content
from tests.formats.files import encode_csv

pytestmark = pytest.mark.usefixtures("db")

WORDS = ["yes", "no"] * 4
NUMBERS = ["1", "2"] * 4


def import_labels(labels, **options):
    import_content(encode_csv([["id", "label"], *enumerate(labels)]), **options)
    return list(Judgment.objects.order_by("pk").values_list("answer", flat=True))


@pytest.mark.parametrize(
    ("labels", "spelling", "advice"),
    [
        (WORDS, "yes.", "--match yes.=yes if"),
        (WORDS, "(no)", r"--match '\(no\)=no' if"),
        (WORDS, "NA", "--match NA= if"),
        (WORDS, "yes#no", "--shape set --label-separator '#'"),
        (NUMBERS, "2?", r"--match '2\?=2' if"),
        (NUMBERS, "two", "--match two= if"),
        (NUMBERS, "N/A", "--match N/A= if"),
    ],
)
def test_ambiguous_spelling_is_rejected_until_it_is_confirmed(labels, spelling, advice):
    with pytest.raises(UserError, match=rf"^file.csv: .*{advice}.* At line 10 \(column “label”\)\.$"):
        import_labels([*labels, spelling])
    assert import_labels([*labels, spelling], matches={spelling: spelling}) == [*labels, spelling]
    assert spelling in import_content(export_bytes(), project="again").new_labels


@pytest.mark.parametrize(
    "labels",
    [
        [*WORDS, "N/A", "None", "?"],
        [*NUMBERS, "-1", "1.5", "15"],
        ["A", "A", "A", "A", "A+", "A-", "C", "C", "C#"],
        ["Hate", "Hate/Abuse", "Spam"],
    ],
)
def test_distinct_labels_are_not_questioned(labels):
    assert import_labels(labels) == labels


def test_full_width_spelling_matches_in_new_and_existing_layers():
    assert import_labels(["ｙｅｓ", "ｙｅｓ", "yes", "no"]) == ["yes", "yes", "yes", "no"]
    assert import_labels(["ｎｏ"], round_name="later")[-1] == "no"


@pytest.mark.parametrize(
    ("labels", "matches", "expected_labels"),
    [
        (["yess", "Y", "yes"], {"yess": "Y", "Y": "yes"}, ["yes", "yes", "yes"]),
        (["?", "skip", "yes"], {"?": "skip", "skip": ""}, ["yes"]),
        (["a", "b"], {"a": "b", "b": "a"}, ["b", "a"]),
        (["0", "1"], {"0": "1", "1": "2"}, ["1", "2"]),
    ],
)
def test_chained_matches_resolve_except_swaps_and_renumberings(labels, matches, expected_labels):
    assert import_labels(labels, matches=matches) == expected_labels


@pytest.mark.parametrize("content", ["id,label\n1,{}", "id,annotator,label\n1,1,{}"])
def test_update_is_advised_only_for_a_file_that_was_imported_before(content):
    import_content(content.format("yes") + content.format("no").splitlines()[1].replace("1", "\n2", 1), "ana.csv")
    with pytest.raises(UserError, match="--annotator-per-file") as exception_info:
        import_content(content.format("no"), "bo.csv")
    assert "--update" not in str(exception_info.value)
    with pytest.raises(UserError, match="--update"):
        import_content(content.format("no"), "ana.csv")


def test_update_does_not_merge_files_that_each_call_their_annotator_1():
    files = [(f"{label}.csv", f"id,annotator,label\n1,1,{label}".encode()) for label in "abc"]
    with pytest.raises(UserError, match=r"^b.csv: .*--annotator-per-file\. At line 2\. .* 1 other file\.$"):
        import_files(project_name="p", files=files, options=ImportOptions(update=True))
