from typing import Any

from django.conf import settings
from django.urls import reverse

from annotation.demo import accounts
from annotation.demo.study import load_demo
from annotation.management.commands import serve
from taxonomy.errors import UserError


class Command(serve.Command):
    help = "Serve a ready-made study, from a data directory of its own."

    def handle(self, **options: Any) -> None:
        if not settings.DEMO:
            raise UserError("Start the demo with `dissensus demo`, which gives it a data directory of its own.")
        with self.show_spinner() as progress:
            load_demo(progress)
        super().handle(**options)

    def format_startup_message(self, base_url: str) -> str:
        link = base_url + reverse("demo-enter", args=[accounts.get_entry_secret()])
        account_lines = "\n".join(
            f"  {name:<12}{accounts.get_demo_password(name)}" for name in accounts.ROLES_BY_USERNAME
        )
        return (
            f"The demo is running. This link signs you in, and lets you switch between roles:\n\n  {link}\n\n"
            f"Or sign in at {base_url}/ with a username and its password:\n\n{account_lines}"
        )
