"""The operator's chat completions endpoint, and the redaction of its key."""

from urllib.parse import urlsplit

from django.conf import settings

from taxonomy.errors import UserError

KEY_PLACEHOLDER = "[key]"
# In characters. A server may echo the key truncated or percent-encoded.
_MIN_KEY_FRAGMENT_LENGTH = 6


def get_endpoint_host() -> str:
    """Return the host and port of `settings.LLM_URL`. Raise `UserError` if it is not set."""
    if not settings.LLM_URL:
        raise UserError(
            "No language model is set up, so nothing was sent. The operator sets DISSENSUS_LLM_URL to the address of an"
            " OpenAI-compatible API, for the web server and its workers."
        )
    return urlsplit(settings.LLM_URL).netloc


def check_confirmed_host(host: str) -> None:
    if host != get_endpoint_host():
        raise UserError(
            f"This job was confirmed for {host}, but DISSENSUS_LLM_URL now names {get_endpoint_host()}."
            " Start a new job to send the remaining items there."
        )


def redact_key(text: str) -> str:
    return text.replace(settings.LLM_KEY, KEY_PLACEHOLDER) if settings.LLM_KEY else text


def redact_key_fragments(text: str) -> str:
    """Like `redact_key`, but also replace every word that contains part of the key."""
    key, length = settings.LLM_KEY, _MIN_KEY_FRAGMENT_LENGTH
    fragments = {key[start : start + length] for start in range(len(key) - length + 1)}
    words = redact_key(text).split()
    return " ".join(KEY_PLACEHOLDER if any(fragment in word for fragment in fragments) else word for word in words)
