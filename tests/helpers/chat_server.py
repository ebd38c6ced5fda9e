"""A server on loopback that speaks OpenAI's chat API, and fails when it is told to."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ChatServer(ThreadingHTTPServer):
    """`reply` gets a request's last message and number, and returns a text, status or body."""

    request_queue_size = 128

    def __init__(self, reply, seconds):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.seconds = reply, seconds
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys, self.answered = [], set(), []
        self.now = self.most_at_once = 0
        self.lock = threading.Lock()


def completion(text, finish_reason="stop", prompt="", **more):
    """Its tokens are the words of the prompt and of the text."""
    message = {"role": "assistant", "content": text, **more}
    usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": len((text or "").split())}
    return {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.keys.add(self.headers["Authorization"])
            server.now += 1
            server.most_at_once, number = max(server.most_at_once, server.now), len(server.requests)
        time.sleep(server.seconds)
        prompt, status = request["messages"][-1]["content"], 200
        body = server.reply(prompt, number)
        if isinstance(body, str):
            server.answered.append(prompt)
            body = completion(body, prompt=prompt)
        elif isinstance(body, int):
            status, body = body, {"error": {"message": f"no, {self.headers['Authorization']}"}}
        with server.lock:
            server.now -= 1
        data = json.dumps(body).encode()
        with suppress(ConnectionError):  # the client has timed out
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Retry-After-Ms", "10")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def serving(reply=lambda prompt, number: "1", seconds=0):
    with ChatServer(reply, seconds) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
