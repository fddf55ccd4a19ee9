import json
import sys
from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.workflow.operations import health


class Command(DissensusCommand):
    help = "Check the database, broker, files, workers, GPU and disk. It exits with 1 if any has a problem."
    runs_migrations = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--only", action="append", choices=list(health.HEALTH_CHECKS), help="check just this part")
        parser.add_argument("--json", action="store_true", help="print the results as JSON")

    def handle(self, **options: Any) -> None:
        results = health.run_health_checks(options["only"] or health.DEFAULT_COMPONENTS)
        if options["json"]:
            self.stdout.write(
                json.dumps({component: {"ok": is_ok, "detail": detail} for component, is_ok, detail in results})
            )
        else:
            for component, is_ok, detail in results:
                self.stdout.write(f"{component:<12}{'ok' if is_ok else 'PROBLEM':<9}{detail}")
        if not all(result.is_ok for result in results):
            sys.exit(1)
