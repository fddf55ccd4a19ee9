from typing import Any

from django.contrib.auth.management.commands import changepassword

from annotation.management.base import DissensusCommand
from taxonomy.errors import UserError


class Command(DissensusCommand, changepassword.Command):
    help = "Set anyone's password."
    requires_migrations_checks = False

    def handle(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().handle(*args, **options)
        except EOFError:
            raise UserError("No password was typed. Run this in a terminal.") from None
