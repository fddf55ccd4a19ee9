"""The output of `agreement --by`."""

import json

from annotation.reports import group_tables
from annotation.reports.tables import describe_scope
from annotation.workflow.statistics import JudgmentSelection
from annotation.workflow.statistics.group_document import build_group_comparison
from annotation.workflow.statistics.group_text import describe_test
from annotation.workflow.statistics.groups import GroupAnalysis
from modeling.results.terminal_table import format_terminal_table


def format_group_comparison(selection: JudgmentSelection, by: str, *, as_json: bool) -> str:
    analysis = GroupAnalysis(selection)
    dimension = analysis.resolve_dimension(by)
    if as_json:
        return json.dumps({**selection.scope, **build_group_comparison(analysis, dimension)}, indent=2)
    paragraphs = [describe_scope(selection), ". ".join(describe_test(analysis.tests[dimension]))]
    for table in (
        group_tables.build_groups_table(analysis, dimension),
        group_tables.build_group_agreement_table(analysis, dimension),
        group_tables.build_group_reasons_table(analysis, dimension),
        group_tables.build_group_tests_table(analysis, dimension),
    ):
        if table.rows:
            body = format_terminal_table(table.header, table.to_text_rows(), table.text_column_count)
            paragraphs.append("\n".join([f"{table.title}. {table.description}", body, *table.footnotes]))
    return "\n\n".join(paragraphs)
