import pytest

from annotation.models import Judgment
from taxonomy.errors import UserError
from tests.factories import import_content

pytestmark = pytest.mark.django_db


def test_line_breaks_separate_the_labels_of_a_set():
    content = 'id,label\n1,joy\n2,"fear\r\njoy"\n3,fear'
    with pytest.raises(UserError, match="look like several labels"):
        import_content(content)
    assert import_content(content, shape="set").new_labels == ["fear", "joy"]


def test_highlights_refer_to_the_stored_label_and_text_field():
    content = "id,Text,label,why\n1,the ferry left,Y,ferry\n2,a fox,yes,"
    import_content(content, columns={"why": "highlights"}, matches={"Y": "yes"})
    assert list(Judgment.objects.order_by("pk").values_list("highlights", flat=True)) == [
        [{"field": "text", "start": 4, "end": 9, "label": "yes", "text": "ferry"}],
        None,
    ]
