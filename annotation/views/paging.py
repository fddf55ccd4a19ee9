"""Pagination whose cost does not grow with the number of rows."""

from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from annotation.db.bulk import DEFAULT_COUNT_LIMIT, count_rows_up_to
from annotation.views.forms import get_query_integer


class BoundedCountPaginator(Paginator):  # type: ignore[type-arg]
    """Counts at most `lookahead` rows past the start of the requested page."""

    def __init__(self, queryset: QuerySet[Any], page_size: int, page_number: int, lookahead: int) -> None:
        super().__init__(queryset, page_size)
        self.queryset = queryset
        # 2**40 keeps the SQL LIMIT within 64 bits for any requested page number.
        self.count_limit = min(page_number - 1, 2**40) * page_size + lookahead

    @cached_property
    def count(self) -> int:
        return count_rows_up_to(self.queryset, self.count_limit)


def get_requested_page(
    request: HttpRequest, queryset: QuerySet[Any], page_size: int, lookahead: int | None = None
) -> Page[Any]:
    page_number = get_query_integer(request, "page") or 1
    return BoundedCountPaginator(queryset, page_size, page_number, lookahead or DEFAULT_COUNT_LIMIT).get_page(
        page_number
    )
