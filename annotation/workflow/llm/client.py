"""Concurrent requests to the chat completions API. `openai` is slow to import, so import this module lazily."""

import os
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import Annotated, Any, NamedTuple

import anyio
import openai
from anyio.from_thread import BlockingPortal, start_blocking_portal
from django.conf import settings
from pydantic import BaseModel, Field, ValidationError

from annotation.models import LlmRequest
from annotation.workflow.llm.endpoint import get_endpoint_host, redact_key_fragments
from taxonomy.errors import UserError

Status = LlmRequest.Status

# For each request, after timeouts, connection errors and server errors.
MAX_ATTEMPTS = 3
# Without a Retry-After header. It doubles with each attempt.
INITIAL_RETRY_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 60
MAX_RETRY_AFTER_SECONDS = 3600
# Consecutive rate limit pauses with no reply in between.
MAX_PAUSES = 10
MAX_ERROR_LENGTH = 300
# These responses apply to every item. Their text is not stored, because it often quotes the key.
_ADVICE_BY_STATUS_CODE = {
    401: "Check DISSENSUS_LLM_KEY.",
    402: "Check the account's credit.",
    404: "Check the model's name, and DISSENSUS_LLM_URL, which usually ends in /v1.",
    405: "Check DISSENSUS_LLM_URL, which usually ends in /v1.",
}
_CONTENT_FILTER_CODES = ("content_filter", "content_policy_violation")

TokenCount = Annotated[int, Field(ge=0, lt=2**31)]


class ChatReply(NamedTuple):
    # ANSWERED means only that `text` is the model's complete output. Otherwise `text` says what went wrong.
    status: Status
    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0


# `openai` does not validate responses. These models require only the fields that are read.
class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: TokenCount | None = None
    completion_tokens: TokenCount | None = None


class _Completion(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: _Usage | None = None


class ChatClient:
    """Sends requests from an event loop in another thread, so that the caller can use the database meanwhile."""

    def __init__(self, portal: BlockingPortal, client: openai.AsyncOpenAI, concurrency: int) -> None:
        self._portal = portal
        self._client = client
        self._semaphore = portal.call(anyio.Semaphore, concurrency)
        self._host = get_endpoint_host()
        # A rate limit applies to the key, so it pauses all requests until this `time.monotonic()` value.
        self._resume_time = 0.0
        self._pause_count = 0
        self._fatal_message = ""

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._resume_time

    def submit_request(self, body: dict[str, Any]) -> Future[ChatReply]:
        """The future raises `UserError` if no further request can succeed."""
        return self._portal.start_task_soon(self._send_with_retries, body)

    async def _send_with_retries(self, body: dict[str, Any]) -> ChatReply:
        attempt_count = 0
        async with self._semaphore:
            while True:
                while self.is_paused and not self._fatal_message:
                    await anyio.sleep(self._resume_time - time.monotonic())
                if self._fatal_message:
                    raise UserError(self._fatal_message)
                try:
                    return await self._send_request(body)
                except (TimeoutError, openai.APITimeoutError):
                    problem = f"No reply within DISSENSUS_LLM_TIMEOUT, {settings.LLM_TIMEOUT_SECONDS:g} seconds."
                except openai.APIConnectionError:
                    problem = f"The connection to {self._host} failed."
                except openai.APIStatusError as error:
                    self._fatal_message = self._fatal_message or self._describe_fatal_error(error)
                    if self._fatal_message or self._pause_if_rate_limited(error):
                        continue
                    problem = _describe_status_error(error)
                    if error.code in _CONTENT_FILTER_CODES:
                        return ChatReply(Status.REFUSED, problem)
                    if error.status_code < 500 and error.status_code != 408:
                        return ChatReply(Status.FAILED, problem)
                attempt_count += 1
                if attempt_count == MAX_ATTEMPTS:
                    return ChatReply(Status.FAILED, problem)
                await anyio.sleep(INITIAL_RETRY_SECONDS * 2 ** (attempt_count - 1))

    async def _send_request(self, body: dict[str, Any]) -> ChatReply:
        # The HTTP client's own timeout applies to each read, so a server that trickles bytes would never reach it.
        with anyio.fail_after(settings.LLM_TIMEOUT_SECONDS):
            response = await self._client.chat.completions.with_raw_response.create(**body)
        self._pause_count = 0
        return _parse_completion(response.content)

    def _describe_fatal_error(self, error: openai.APIStatusError) -> str:
        """Return "" if other requests may still succeed."""
        if error.status_code < 400:
            advice = "Redirects are not followed: set DISSENSUS_LLM_URL to the final address."
        elif error.code == "insufficient_quota":
            advice = "The account's quota is used up."
        else:
            advice = _ADVICE_BY_STATUS_CODE.get(error.status_code, "")
        return advice and f"{self._host} answered with HTTP {error.status_code}. {advice}"

    def _pause_if_rate_limited(self, error: openai.APIStatusError) -> bool:
        delay = parse_retry_after(error.response.headers)
        if error.status_code != 429 and (delay is None or error.status_code < 500):
            return False
        if not self.is_paused:
            self._pause_count += 1
        if not delay:
            delay = min(INITIAL_RETRY_SECONDS * 2 ** max(self._pause_count - 1, 0), MAX_BACKOFF_SECONDS)
        if delay > MAX_RETRY_AFTER_SECONDS or self._pause_count > MAX_PAUSES:
            self._fatal_message = (
                f"{self._host} is limiting requests (HTTP {error.status_code})."
                f" Resume the job after {delay:,.0f} seconds or more."
            )
        else:
            self._resume_time = max(self._resume_time, time.monotonic() + delay)
        return True


@contextmanager
def open_chat_client(concurrency: int) -> Iterator[ChatClient]:
    """On exit, abort the requests that are still in flight."""
    # Raises if the URL is empty, in which case `openai` could use its default host.
    get_endpoint_host()
    # `openai` would send the values of these variables as headers, and no argument disables OPENAI_CUSTOM_HEADERS.
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        del os.environ[name]
    client = openai.AsyncOpenAI(
        base_url=settings.LLM_URL,
        # `openai` requires a key, and local servers ignore it.
        api_key=settings.LLM_KEY or "none",
        # Its retries delay only the request that was rate-limited.
        max_retries=0,
        timeout=openai.Timeout(None, connect=10),
        http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield ChatClient(portal, client, concurrency)


def parse_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the delay in seconds. The header holds either a number of seconds or an HTTP date."""
    value = headers.get("retry-after", "").strip()
    try:
        date = parsedate_tz(value)
        seconds = mktime_tz(date) - time.time() if date else float(value)
    except (ValueError, OverflowError):
        return None
    # False for NaN too.
    return seconds if seconds > 0 else 0.0


def _parse_completion(data: bytes) -> ChatReply:
    try:
        completion = _Completion.model_validate_json(data)
    except ValidationError:
        return ChatReply(Status.FAILED, "The response is not a chat completion.")
    choice = completion.choices[0]
    usage = completion.usage or _Usage()
    if choice.message.refusal or choice.finish_reason == "content_filter":
        status, text = Status.REFUSED, choice.message.refusal or "The service's content filter withheld the reply."
    elif choice.finish_reason == "length":
        status, text = Status.INVALID, "The reply was cut off at the token limit."
    else:
        status, text = Status.ANSWERED, choice.message.content or ""
    return ChatReply(status, text, usage.prompt_tokens or 0, usage.completion_tokens or 0)


def _describe_status_error(error: openai.APIStatusError) -> str:
    """Quote only the API's error message. Any other body, such as a proxy's error page, may list the headers."""
    message = error.body.get("message") if isinstance(error.body, dict) else None
    if not isinstance(message, str) or error.status_code == 403:
        return f"HTTP {error.status_code}."
    text = redact_key_fragments(message.encode(errors="replace").decode())
    return f"HTTP {error.status_code}: {text[:MAX_ERROR_LENGTH]}"
