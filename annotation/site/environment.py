"""Converting the URLs in environment variables to Django settings."""

import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

import environ

# TCP keepalives detect a dead peer in about a minute. The kernel's default is two hours.
_POSTGRES_OPTIONS = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    # Server-side keepalives, so that PostgreSQL releases a dead client's locks.
    "options": "-c tcp_keepalives_idle=30 -c tcp_keepalives_interval=10 -c tcp_keepalives_count=3"
    # The default random_page_cost causes sequential scans for list pages, and JIT slows queries that run once.
    " -c random_page_cost=1.1 -c jit=off",
}
_SQLITE_OPTIONS = {
    # A deferred transaction that reads and then writes fails at once under contention, whatever the timeout.
    "transaction_mode": "IMMEDIATE",
    "timeout": 120,
    # FULL makes commits durable on power loss. On macOS that also needs fullfsync, because fsync there does not flush
    # the drive's cache. journal_size_limit truncates the WAL after a large import.
    "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA cache_size=-16000;"
    " PRAGMA journal_size_limit=67108864;"
    # Overwrite deleted content with zeros, so that an erasure need not rewrite the file.
    " PRAGMA secure_delete=ON",
}


def build_database_settings(url: str, home: Path) -> dict[str, Any]:
    sqlite_defaults = {"ENGINE": "django.db.backends.sqlite3", "NAME": home / "dissensus.sqlite3"}
    database_settings: dict[str, Any] = environ.Env.db_url_config(url) if url else sqlite_defaults
    is_sqlite = database_settings.get("ENGINE") == sqlite_defaults["ENGINE"]
    # The error messages omit DATABASE_URL and DISSENSUS_BUCKET_URL, which contain passwords.
    if not (is_sqlite or database_settings.get("ENGINE") == "django.db.backends.postgresql"):
        sys.exit("DATABASE_URL should look like postgres://USER:PASSWORD@HOST:PORT/NAME.")
    if is_sqlite:
        database_settings["ENGINE"] = "annotation.db.sqlite"
    options = (_SQLITE_OPTIONS if is_sqlite else _POSTGRES_OPTIONS) | database_settings.get("OPTIONS", {})
    return {**database_settings, "OPTIONS": options, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": not is_sqlite}


def build_storage_settings(url: str) -> dict[str, Any]:
    if not url:
        return {"BACKEND": "django.core.files.storage.FileSystemStorage"}
    parts = urlsplit(url)
    bucket, _, prefix = parts.path.strip("/").partition("/")
    # Without credentials, boto3 would query the cloud metadata service.
    if not (parts.scheme in ("http", "https") and parts.username and parts.password and bucket):
        sys.exit(
            "DISSENSUS_BUCKET_URL should look like https://KEY:SECRET@HOST/BUCKET. Write a / in the secret as %2F."
        )
    options = {
        "endpoint_url": f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        "access_key": unquote(parts.username),
        "secret_key": unquote(parts.password),
        "region_name": parse_qs(parts.query).get("region", ["us-east-1"])[0],
        "bucket_name": bucket,
        "location": prefix,
    }
    return {"BACKEND": "annotation.site.s3.S3BucketStorage", "OPTIONS": options}


def parse_public_url(url: str) -> SplitResult:
    parts = urlsplit(url.rstrip("/"))
    if url and not (parts.scheme in ("http", "https") and parts.hostname and not parts.path):
        sys.exit(f"DISSENSUS_URL should look like https://dissensus.example.org, with no path, got “{url}”.")
    return parts


def validate_llm_url(url: str) -> str:
    """Pages show the URL's host, so it must not contain credentials. The error message omits it for the same reason."""
    url = url.strip().rstrip("/")
    if url and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/[^\s?#]*)?", url):
        sys.exit("DISSENSUS_LLM_URL should look like http://127.0.0.1:8080/v1. The key goes in DISSENSUS_LLM_KEY.")
    return url


def validate_llm_key(key: str) -> str:
    """An HTTP client's error for an invalid header would quote the key."""
    if not re.fullmatch(r"[!-~]*", key.strip()):
        sys.exit("DISSENSUS_LLM_KEY may contain only printable ASCII characters, and no spaces.")
    return key.strip()
