from collections import Counter
from typing import NamedTuple

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from annotation.models import Item
from annotation.views.agreement.base import PAGE_SIZE, inject_selection, render_agreement_page
from annotation.views.agreement.matrix import build_pair_query
from annotation.workflow.statistics import JudgmentSelection
from taxonomy.guideline import Shape, pack_answer, unpack_answer


class ItemAnswerCounts(NamedTuple):
    item: Item
    answer_counts: dict[str, int]


@inject_selection
def show_confusion_cell(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    """List the items that received both answers `a` and `b`, with their blind answers."""
    answer_a = request.GET.get("a", "")
    answer_b = request.GET.get("b", "")
    item_ids = selection.summary.primary_ratings.find_items_with_answers(
        unpack_answer(answer_a), unpack_answer(answer_b)
    )
    page = Paginator(item_ids.tolist(), PAGE_SIZE).get_page(request.GET.get("page"))
    items_by_id = Item.objects.in_bulk(list(page))
    ratings = selection.ratings
    rows = []
    for item_id in page:
        answers = sorted(pack_answer(ratings.answers[code]) for code in ratings.answer[ratings.item == item_id])
        rows.append(ItemAnswerCounts(items_by_id[item_id], dict(Counter(answers))))
    layer = selection.layer
    has_pair_queue = (
        selection.level == "subtype" and not layer.by_majority and layer.counted_guideline.shape != Shape.SET
    )
    context = {
        "answer_a": answer_a,
        "answer_b": answer_b,
        "can_adjudicate": has_pair_queue and answer_a != answer_b,
        "pair_query": build_pair_query(answer_a, answer_b),
        "page": page,
        "rows": rows,
    }
    return render_agreement_page(request, selection, "cell", context)
