import pytest

from annotation.models import Annotator, Item, Judgment
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from taxonomy.errors import UserError
from tests.factories import import_content

pytestmark = pytest.mark.django_db
HEADER = "id,text,annotator,label,born"


def get_attributes():
    return dict(Annotator.objects.exclude(attributes={}).values_list("name", "attributes"))


def list_stored_fields():
    """Return the field names in item metadata, and those in the judgments' extra fields."""
    metadata = {name for values in Item.objects.values_list("metadata", flat=True) for name in values}
    extra = {name for values in Judgment.objects.values_list("extra", flat=True) for name in values or ()}
    return metadata, extra


@pytest.mark.parametrize(
    "rows",
    [
        "1,a,ana,x,Peru\n1,a,raj,y,Chad\n2,b,ana,x,Peru\n2,b,raj,x,Chad\n3,c,raj,,Chad",
        "1,a,ana,x,Peru\n2,b,raj,y,Chad\n3,c,ana,x,Peru\n4,d,raj,x,Chad",
    ],
    ids=["shared items", "one annotator per item"],
)
def test_column_constant_per_annotator_becomes_an_attribute(rows):
    report = import_content(f"{HEADER}\n{rows}")
    assert get_attributes() == {"ana": {"born": "Peru"}, "raj": {"born": "Chad"}}
    assert list_stored_fields() == (set(), set())
    assert report.files[0]["columns"]["born"] == "attribute"

    import_content(f"{HEADER}\n8,h,kim,x,Fiji\n9,i,kim,y,Fiji", "later.csv")
    assert get_attributes()["kim"] == {"born": "Fiji"}
    assert list_stored_fields() == (set(), set())


@pytest.mark.parametrize(
    ("rows", "options", "expected_fields"),
    [
        ("1,a,A,x,p\n1,a,B,x,p\n2,b,A,x,p\n2,b,B,x,p\n3,c,C,x,q\n4,d,C,x,q", {}, ({"born"}, set())),
        ("1,a,A,x,p\n1,a,B,x,q\n2,b,A,x,q\n2,b,B,x,q", {}, (set(), {"born"})),
        ("1,a,A,x,p\n1,a,B,x,q", {}, (set(), {"born"})),
        ("1,a,A,x,p\n1,a,B,x,q\n2,b,A,x,p\n2,b,B,x,q", {"columns": {"born": "other"}}, (set(), {"born"})),
    ],
    ids=["batch of items", "varies per annotator", "one judgment each", "explicit role"],
)
def test_other_columns_stay_with_items_or_judgments(rows, options, expected_fields):
    import_content(f"{HEADER}\n{rows}", **options)
    assert (get_attributes(), list_stored_fields()) == ({}, expected_fields)


@pytest.mark.parametrize("columns", [{}, {"born": "attribute"}])
def test_attributes_in_one_file_per_annotator(columns):
    files = [
        (f"{name}/batch.csv", f"id,text,label,born\n1,a,x,{country}\n2,b,y,{country}".encode())
        for name, country in (("ana", "Peru"), ("raj", "Chad"))
    ]
    import_files(project_name="p", files=files, options=ImportOptions(annotator_per_file=True, columns=columns))
    assert get_attributes() == {"ana": {"born": "Peru"}, "raj": {"born": "Chad"}}
    assert list_stored_fields() == (set(), set())


def test_explicit_attribute_allows_blanks_and_rejects_a_conflict():
    columns = {"born": "attribute"}
    with pytest.raises(UserError, match=r"The attribute “born” of “ana” has another value.* At line 3"):
        import_content(f"{HEADER}\n1,a,ana,x,Peru\n2,b,ana,x,Chad", columns=columns)
    with pytest.raises(UserError, match="no column names the annotator"):
        import_content("id,text,label,born\n1,a,x,Peru", columns=columns)
    import_content(f"{HEADER}\n1,a,ana,x,\n2,b,ana,x,Peru", columns=columns)
    assert get_attributes() == {"ana": {"born": "Peru"}}
