"""Select a table's layout by the role of its answer columns."""

from annotation.formats.columns import ColumnAssignment
from annotation.formats.corpus import Corpus
from annotation.formats.layouts.base import Layout
from annotation.formats.layouts.counts import CountLayout
from annotation.formats.layouts.label_columns import LabelColumnLayout
from annotation.formats.layouts.one_hot import OneHotLayout
from annotation.formats.layouts.vote_lists import VoteListLayout
from annotation.formats.layouts.wide import WideLayout
from annotation.formats.options import ColumnRole

LAYOUT_BY_ROLE: dict[ColumnRole, type[Layout]] = {
    ColumnRole.WIDE: WideLayout,
    ColumnRole.VOTES: VoteListLayout,
    ColumnRole.COUNTS: CountLayout,
    ColumnRole.ONE_HOT: OneHotLayout,
}


def create_layout(corpus: Corpus, assignment: ColumnAssignment, default_annotator: str) -> Layout:
    role = assignment.layout_role
    layout_class = LAYOUT_BY_ROLE[role] if role else LabelColumnLayout
    return layout_class(corpus, assignment, default_annotator)
