"""Gives a job to page.mjs in a new Chromium with a new profile, and waits for its figures."""

import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from bench.exporters import ROOT
from bench.trial import CACHE_FOLDERS

PAGE = b'<!doctype html><link rel="icon" href="data:,"><script type="module" src="/bench/gpu/page.mjs"></script>'  # noqa: E501
TYPES = {".mjs": "text/javascript", ".js": "text/javascript", ".wasm": "application/wasm"}
# What it takes to reach a Vulkan driver with no display. The page hides what `unsafe` adds.
FLAGS = [
    *("--headless", "--no-sandbox", "--no-first-run", "--disable-background-networking"),
    *("--enable-unsafe-webgpu", "--ignore-gpu-blocklist", "--use-angle=vulkan"),
    *("--enable-features=Vulkan", "--disable-vulkan-surface"),
    "--enable-dawn-features=vulkan_enable_f16_on_nvidia,disable_adapter_blocklist",
]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Browser"

    def start_reply(self, size: int, kind: str) -> None:
        self.send_response(200)
        self.send_header("content-length", str(size))
        self.send_header("content-type", kind)
        self.send_header("cross-origin-opener-policy", "same-origin")
        self.send_header("cross-origin-embedder-policy", "require-corp")
        self.end_headers()

    def reply(self, body: bytes, kind: str = "text/html") -> None:
        self.start_reply(len(body), kind)
        self.wfile.write(body)

    def do_GET(self) -> None:
        if self.path in ("/", "/job"):
            return self.reply(PAGE if self.path == "/" else json.dumps(self.server.job).encode())
        _, prefix, *names = self.path.split("/")
        path = self.server.folders.get(prefix, Path()).joinpath(*names)
        if prefix not in self.server.folders or ".." in names or not path.is_file():
            return self.send_error(404)
        self.start_reply(path.stat().st_size, TYPES.get(path.suffix, "application/octet-stream"))
        with path.open("rb") as file:
            self.connection.sendfile(file)

    def do_POST(self) -> None:
        figures = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.reply(b"")
        self.server.results.put(figures)

    def log_message(self, *_: object) -> None:
        pass


class Browser(ThreadingHTTPServer):
    """Serves each folder under its name, to this machine only."""

    job: dict[str, Any]

    def __init__(self, folders: dict[str, Path], time_limit_s: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folders = folders
        self.time_limit_s = time_limit_s
        self.results: queue.Queue[dict[str, Any]] = queue.Queue()
        self.program = subprocess.check_output(ROOT / "scripts/find-chromium", text=True).strip()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """A browser that is stopped breaks its connections."""

    def run(self, **job: Any) -> dict[str, Any]:
        """A job that fails gives a `problem`, beside the figures that it had checked by then."""
        self.job = job
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
            url = f"http://127.0.0.1:{self.server_port}/"
            process = subprocess.Popen(
                [self.program, *FLAGS, f"--user-data-dir={profile}", url],
                env=os.environ | dict.fromkeys(CACHE_FOLDERS, profile),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            try:
                return self.results.get(timeout=self.time_limit_s)
            except queue.Empty:
                return {"problem": f"no result in {self.time_limit_s:.0f} s"}
            finally:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
