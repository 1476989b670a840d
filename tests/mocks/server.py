"""What the mock APIs share: a script of turns, served as server-sent events."""

import base64
import gzip
import hashlib
import io
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import zstandard
from PIL import Image

KEY = "sk-mock-0123456789abcdef"


class Rejected(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Rejected(message)


@dataclass
class Turn:
    text: str = ""
    calls: list = field(default_factory=list)
    cut_off: bool = False
    drop: bool = False
    """Hang up halfway through the stream."""
    pause: float = 0


@dataclass
class Fault:
    status: int
    message: str = "try later"
    code: str | None = None


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def walk(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from walk(inner)


def picture(encoded):
    data = base64.b64decode(encoded.rpartition(",")[2].replace("-", "+").replace("_", "/") + "==")
    image = Image.open(io.BytesIO(data))
    image.load()
    return image


class Server(ThreadingHTTPServer):
    request_queue_size = 128


class Api:
    """Subclasses give `check` and `events`. A script line may be a function of the body."""

    prefix = ""

    def __init__(self, *script):
        self.script, self.bodies, self.rejections = list(script), [], []
        self.issued = {}
        self.number = self.hang_ups = 0
        api = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                try:
                    api.serve(self)
                except ConnectionError:
                    api.hang_ups += 1

            def do_GET(self):
                api.fail(self, Fault(404, f"no {self.path}"))

            def log_message(self, *args):
                pass

        self._server = Server(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.origin + self.prefix

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def serve(self, http):
        data = http.rfile.read(int(http.headers["content-length"]))
        unpack = {"zstd": zstandard.decompress, "gzip": gzip.decompress, None: bytes}
        body = json.loads(unpack[http.headers["content-encoding"]](data))
        try:
            require(self.path in http.path, f"no such endpoint: {http.path}")
            self.check(body, http.headers)
        except Rejected as error:
            self.rejections.append(str(error))
            return self.fail(http, Fault(400, str(error)))
        self.bodies.append(body)
        self.last = {"path": http.path, "headers": http.headers, "data": data}
        turn = self.script.pop(0) if self.script else Fault(400, "the script has ended")
        turn = turn(body) if callable(turn) else turn
        if isinstance(turn, Fault) and turn.status != 200:
            return self.fail(http, turn)
        self.number += 1
        turn = Turn(turn) if isinstance(turn, str) else turn
        if isinstance(turn, Fault):
            turn, events = Turn(), list(self.failing_events(turn))
        else:
            events = list(self.events(body, turn))
        http.send_response(200)
        http.send_header("content-type", "text/event-stream")
        http.end_headers()
        for event in events[: len(events) // 2] if turn.drop else events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            http.wfile.write(f"{name}data: {data}\n\n".encode())
            time.sleep(turn.pause)
        return None

    def fail(self, http, fault):
        kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
        error = {"type": kinds.get(fault.status, "overloaded_error"), "message": fault.message}
        data = json.dumps({"type": "error", "error": error | self.error_fields(fault)}).encode()
        http.send_response(fault.status)
        headers = {"content-type": "application/json", "content-length": len(data)}
        for name, value in (headers | {"retry-after": "0"}).items():
            http.send_header(name, value)
        http.end_headers()
        http.wfile.write(data)

    def failing_events(self, fault):
        yield {"type": "error", "error": {"message": fault.message, "code": fault.code}}

    def error_fields(self, fault):
        return {}

    def calls(self, turn):
        return [(f"call_{self.number}_{i}", *call) for i, call in enumerate(turn.calls)]


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]
