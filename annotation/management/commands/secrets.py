from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.secret_files import get_or_create_secret_file


class Command(DissensusCommand):
    help = "For Compose: generate the passwords of PostgreSQL and Redis once, and write the files that hold them."
    runs_migrations = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("directory", metavar="DIRECTORY", type=Path)
        parser.add_argument("--database", metavar="HOST:PORT", required=True)
        parser.add_argument("--redis", metavar="HOST:PORT", required=True)

    def handle(self, directory: Path, **options: Any) -> None:
        postgres_password, redis_password = (
            get_or_create_secret_file(directory / f"{name}.password") for name in ("postgres", "redis")
        )
        contents_by_name = {
            "database.url": f"postgres://dissensus:{postgres_password}@{options['database']}/dissensus",
            "redis.url": f"redis://:{redis_password}@{options['redis']}/0",
            "redis.conf": f"requirepass {redis_password}\n",
        }
        for name, content in contents_by_name.items():
            (directory / name).write_text(content, encoding="utf-8")
        # Each container reads them under a different uid. Access is restricted by the volume, not by the file mode.
        for name in ("postgres.password", "redis.password", *contents_by_name):
            (directory / name).chmod(0o644)
