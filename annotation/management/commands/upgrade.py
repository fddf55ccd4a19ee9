from typing import Any

from annotation.management.base import DissensusCommand


class Command(DissensusCommand):
    help = "Bring the database up to this version. `dissensus serve` does so too."
    migrates_shared_database = True

    def handle(self, **options: Any) -> None:
        self.stdout.write("The database is up to date.")
