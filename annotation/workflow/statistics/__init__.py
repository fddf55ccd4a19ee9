"""Load judgments and compute statistics as JSON-serializable dicts, which pages, commands and the API share."""

from annotation.workflow.statistics.selection import (
    SCHEME_LEVELS,
    AgreementDocument,
    JudgmentSelection,
    select_judgments,
)

__all__ = ["SCHEME_LEVELS", "AgreementDocument", "JudgmentSelection", "select_judgments"]
