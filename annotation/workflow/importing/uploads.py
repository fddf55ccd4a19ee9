"""Uploaded files, stored between preview and import, and the progress of a preview."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import IO, NamedTuple, cast

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from annotation.formats import ImportProgressCallback
from annotation.formats.limits import MAX_BYTES, MAX_FILES, TOO_LARGE_MESSAGE
from annotation.models import Job, Member, Project, Upload
from taxonomy.errors import UserError

UPLOAD_LIFETIME = timedelta(hours=6)
PROGRESS_INTERVAL_SECONDS = 0.5
MISSING_FILES_MESSAGE = "These files are no longer kept. Choose them again."


class ImportProgress(NamedTuple):
    step: str
    # The completed fraction of `step`, from 0 to 1.
    fraction: float


def store_upload(*, project: Project, files: Sequence["File[bytes]"]) -> Upload:
    if not 0 < len(files) <= MAX_FILES:
        raise UserError(f"Choose between 1 and {MAX_FILES} files.")
    for file in files:
        if file.size > MAX_BYTES:
            raise UserError(f"{file.name}: The file is {TOO_LARGE_MESSAGE}")
    # The names are stored last, so that a killed request cannot leave a truncated file to import.
    upload = project.uploads.create(names=[""] * len(files))
    try:
        for path, file in zip(upload.storage_paths, files, strict=True):
            default_storage.save(path, file)
    except BaseException:
        delete_upload(upload)
        raise
    upload.names = [file.name for file in files]
    project.uploads.filter(pk=upload.pk).update(names=upload.names)
    return upload


def iter_upload_files(upload: Upload) -> Iterator[tuple[str, IO[bytes]]]:
    for name, path in zip(upload.names, upload.storage_paths, strict=True):
        if not (name and default_storage.exists(path)):
            raise UserError(MISSING_FILES_MESSAGE)
        with default_storage.open(path) as file:
            yield name, cast("IO[bytes]", file)


def delete_upload(upload: Upload) -> None:
    for path in upload.storage_paths:
        default_storage.delete(path)
    upload.delete()


def delete_expired_uploads() -> None:
    expired_uploads = Upload.objects.filter(created_at__lt=timezone.now() - UPLOAD_LIFETIME)
    for upload in expired_uploads.exclude(transfer_jobs__job__state__in=Job.ACTIVE_STATES):
        delete_upload(upload)


@contextmanager
def open_progress_reporter(member: Member) -> Iterator[ImportProgressCallback]:
    """Yield a callback that writes the progress of `member`'s preview for `read_import_progress`."""
    path = _get_progress_path(member)
    last_write_time = time.monotonic()

    def write_progress(step: str, fraction: float) -> None:
        nonlocal last_write_time
        if time.monotonic() - last_write_time <= PROGRESS_INTERVAL_SECONDS:
            return
        default_storage.delete(path)
        saved_path = default_storage.save(path, ContentFile(f"{fraction:.3f} {step}".encode()))
        # If a concurrent request recreated `path`, the storage chose another name, which nothing would delete.
        if saved_path != path:
            default_storage.delete(saved_path)
        last_write_time = time.monotonic()

    try:
        yield write_progress
    finally:
        default_storage.delete(path)


def read_import_progress(member: Member) -> ImportProgress | None:
    # The file is briefly missing or empty while it is being replaced.
    with suppress(FileNotFoundError, ValueError), default_storage.open(_get_progress_path(member)) as file:
        fraction, step = file.read().decode().split(" ", 1)
        return ImportProgress(step, float(fraction))
    return None


def _get_progress_path(member: Member) -> str:
    return f"projects/{member.project_id}/uploads/progress-{member.pk}"
