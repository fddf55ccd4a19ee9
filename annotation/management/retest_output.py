"""The output of `dissensus agreement --retest`."""

import json

from annotation.reports.retest_table import build_retest_table
from annotation.workflow.statistics import JudgmentSelection, retest
from modeling.results.terminal_table import format_terminal_table


def format_retest(selection: JudgmentSelection, round_names: list[str], as_json: bool) -> str:
    document = retest.compute_retest(selection, *round_names)
    if as_json:
        return json.dumps(document, indent=2)
    table = build_retest_table(document)
    blocks = [table.scope_description]
    if table.rows:
        rows = [[cell.to_text() for cell in table.build_cells(row)] for row in table.rows]
        blocks += [format_terminal_table(table.header, rows), retest.describe_retest(document)]
    return "\n\n".join([*blocks, retest.describe_stability(document)])
