"""Formats a report as terminal text."""

from modeling.evaluation.schema import Report
from modeling.results.files import list_visible_results
from modeling.results.tables import TABLES
from modeling.results.terminal_table import format_terminal_table


def format_report_text(report: Report) -> str:
    lines = []
    for name in list_visible_results(report):
        if name in TABLES:
            table = TABLES[name](report)
            lines.append(f"{table.title}. {table.description}")
            lines.append(format_terminal_table(table.header, table.to_text_rows(), table.text_column_count))
            lines += [*table.footnotes, ""]
    return "\n".join([*lines, *report["notes"], *report["conclusions"]])
