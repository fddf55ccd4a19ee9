from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.urls import reverse

from annotation.management.base import DissensusCommand
from annotation.site.server import run_server
from annotation.workflow.projects.credentials import create_owner_invitation


class Command(DissensusCommand):
    help = "Start the web server and a worker."
    default_port = 8000
    migrates_shared_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--port", metavar="N", type=int, default=self.default_port, help=f"default: {self.default_port}"
        )
        parser.add_argument("--host", metavar="ADDRESS", default="127.0.0.1", help="default: this machine alone")
        parser.add_argument("--no-worker", action="store_true", help="leave experiments to `dissensus worker`")

    def handle(self, **options: Any) -> None:
        def print_startup_message(base_url: str) -> None:
            message = self.format_startup_message(settings.PUBLIC_URL.geturl() or base_url)
            self.stdout.write(f"\n{message}\n\nStop it with Ctrl+C.")
            self.stdout.flush()

        run_server(
            host=options["host"],
            port=options["port"],
            with_worker=not options["no_worker"],
            on_ready=print_startup_message,
        )

    def format_startup_message(self, base_url: str) -> str:
        if secret := create_owner_invitation():
            link = base_url + reverse("join", args=[secret])
            return f"Dissensus is running. Create the owner's account with this one-time link:\n\n  {link}"
        return f"Dissensus is running. Sign in at {base_url}/"
