"""An OpenAI-compatible chat server on loopback, with faults on request. Benchmarks use it too."""

import json
import random
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qs, urlsplit

WORDS = "red green blue tall short quick slow old new warm cold wet dry big small".split()  # noqa: SIM905


def babble(model, query, rng):
    """Words that lean on the model and on the query, and vary from call to call."""
    own = random.Random(f"{model} {query}").sample(WORDS, 4)
    return " ".join([model, *rng.choices(own, k=5), rng.choice(WORDS)])


def completion(text, model="served", finish="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    usage = {"prompt_tokens": 3, "completion_tokens": 7}
    return {"model": model, "choices": [choice], "usage": usage}


def one_slot(seconds, load=0.0, marks=None):
    """A fault that serves one call at a time, and takes `load` seconds to change its model."""
    slot, loaded = threading.Lock(), [None]

    def serve(request):
        with slot:
            time.sleep(seconds + load * (loaded[-1] != request["model"]))
            loaded.append(request["model"])
            return 200, {}, completion(f"answer {len(loaded)}", request["model"]) | (marks or {})

    return serve


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if any(self.headers[name] != value for name, value in self.server.list_needs.items()):
            self._reply(401, {}, {"error": "x-api-key header is required"})
            return
        [limit] = parse_qs(urlsplit(self.path).query).get("limit", [20])  # Anthropic's pages
        self._reply(200, {}, {"data": [{"id": name} for name in self.server.models[: int(limit)]]})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = body | {"query": body["messages"][-1]["content"], "path": self.path}
        server.requests.append(asked | {"key": self.headers["Authorization"]})
        time.sleep(server.latency)
        # Seeded by the call, so that the responses do not depend on which request arrives first.
        call = body["model"], asked["query"]
        rng = random.Random(f"{call} {next(server.turns.setdefault(call, count()))}")
        text = babble(*call, rng)  # one choice, whatever `n` says
        self._reply(*server.fault(asked) or (200, {}, completion(text, f"{body['model']}-v1")))

    def _reply(self, status, headers, body):
        if status is None:
            self.close_connection = True
            return
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(OSError, ValueError, TypeError):  # the client may have been killed
            super().handle()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def chat_server(latency=0.0):
    """`fault(request)` may give (status, headers, body) in place of a reply; no status hangs up."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.fault, server.latency = [], lambda request: None, latency
        server.models, server.turns, server.list_needs = ["alpha", "beta", "gamma"], {}, {}
        server.released = threading.Event()  # for faults that hang
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
