from typing import Any

from annotation.management.base import DissensusCommand
from annotation.site.job_recovery import resume_jobs


class Command(DissensusCommand):
    help = "Resume the imports and exports whose process has died. The server runs this command by itself."
    runs_migrations = False

    def handle(self, **options: Any) -> None:
        resume_jobs()
