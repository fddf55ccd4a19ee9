import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.db import DatabaseError

from annotation.workflow.operations.upgrading import upgrade_database
from taxonomy.errors import UserError


class DissensusCommand(BaseCommand):
    """Initializes an empty data directory, and prints a `UserError` without a traceback."""

    # False for a command that must not migrate the database.
    runs_migrations = True
    # Only the server's own commands migrate a database that other machines may be using.
    migrates_shared_database = False
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.runs_migrations:
                backup_path = upgrade_database(allow_shared_database=self.migrates_shared_database)
                if backup_path:
                    print(f"The database was upgraded. Its earlier state is in {backup_path}.", file=sys.stderr)
            return super().execute(*args, **options)
        except UserError as error:
            sys.exit(str(error))
        except DatabaseError as error:
            sys.exit(f"The database cannot be used: {' '.join(str(error).split())}")
        except KeyboardInterrupt:
            sys.exit("Stopped.")

    def add_layer_argument(self, parser: CommandParser) -> None:
        parser.add_argument("--layer", default="votes", help="the question that was asked (default: votes)")

    @contextmanager
    def show_spinner(self) -> Iterator[Callable[..., None]]:
        """Yield a function that shows a step and its completed fraction on stderr, if that is a terminal."""
        if not sys.stderr.isatty():
            yield lambda step, fraction=None: None
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("Working") as status:
            yield lambda step, fraction=None: status.update(
                Text(step if fraction is None else f"{step}: {fraction:.0%}")
            )
