from argparse import SUPPRESS
from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.models import Job
from annotation.site.worker import run_worker


class Command(DissensusCommand):
    help = "Run experiments as they are queued."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--runs", metavar="N", type=int, help="runs at once (default: as many as fit on the GPUs, or 1 on a CPU)"
        )
        parser.add_argument(
            "--queue", action="append", choices=Job.Queue.values, help="take only these jobs (default: both kinds)"
        )
        parser.add_argument("--parent", type=int, help=SUPPRESS)

    def handle(self, **options: Any) -> None:
        def print_startup_message() -> None:
            if not options["parent"]:
                self.stdout.write("The worker is waiting for jobs. Stop it with Ctrl+C.")
                self.stdout.flush()

        queues = options["queue"] or Job.Queue.values
        run_worker(
            queues=queues, concurrency=options["runs"], parent_pid=options["parent"], on_ready=print_startup_message
        )
