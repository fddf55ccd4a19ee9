"""A stand-in for an OpenAI-compatible server, on loopback."""

import json
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def prompt(self):
        return self.body["messages"][0]["content"]

    @property
    def item(self):
        return json.loads(self.body["messages"][1]["content"])

    @property
    def schema(self):
        return self.body["response_format"]["json_schema"]["schema"]


class Response(NamedTuple):
    body: dict | bytes
    status: int = 200
    headers: dict = {}


def build_completion(content, refusal=None, finish_reason="stop"):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return Response(
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": "stand-in",
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": None}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        }
    )


def build_answer(primary="Sarcasm", secondary=None, rationale="Because."):
    return build_completion(json.dumps({"rationale": rationale, "primary": primary, "secondary": secondary}))


def build_error(status, message="Error", code=None, headers=None):
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return Response({"error": error}, status, headers or {})


class LlmServer(ThreadingHTTPServer):
    """Set `respond` to a function from a `Request` to a `Response`."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/v1"
        self.respond = lambda request: build_answer()
        self.requests = []
        self.release_event = Event()

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release_event.set()
        self.shutdown()
        self.server_close()

    def stall(self, request):
        self.release_event.wait(120)
        return build_answer()

    def respond_in_turn(self, *responses):
        """Use each of `responses` once, and then give valid answers. An entry may be a function, as `respond` is."""
        remaining_responses = iter(responses)

        def respond(request):
            response = next(remaining_responses, build_answer())
            return response(request) if callable(response) else response

        self.respond = respond

    def list_texts(self):
        return [request.item["text"] for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        # The client may abort a request at any point.
        with suppress(ConnectionError, json.JSONDecodeError):
            request = Request(self.path, headers, json.loads(data), time.monotonic())
            self.server.requests.append(request)
            response = self.server.respond(request)
            body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
            self.send_response(response.status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(body)}.items():
                self.send_header(name, value)
            for name, value in response.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
