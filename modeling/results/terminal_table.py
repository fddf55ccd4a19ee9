"""Formats a table for a terminal. It is separate from `terminal`, so that the agreement command imports no recipe."""

import sys
from collections.abc import Sequence


def format_terminal_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_column_count: int = 1) -> str:
    # rich is slow to import, and most commands print no table.
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < text_column_count else "right")
    for row in rows:
        table.add_row(*row)
    # Labels and names are user input, and must not be parsed as markup.
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 240)
    with console.capture() as capture:
        console.print(table)
    return capture.get().rstrip()
