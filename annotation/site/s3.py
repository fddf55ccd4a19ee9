"""Files in an S3-compatible bucket. It needs the `s3` extra."""

from botocore.config import Config
from storages.backends.s3 import S3Storage


class S3BucketStorage(S3Storage):  # type: ignore[misc]
    # Match FileSystemStorage, which never overwrites an existing name.
    file_overwrite = False
    # Larger files, such as a model, are spooled to disk.
    max_memory_size = 2**23
    client_config = Config(
        connect_timeout=5,
        retries={"mode": "standard"},
        s3={"addressing_style": "path"},
        # Many servers other than Amazon's reject the checksums that the client adds by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
