"""The encoder's first download, by the real command and hub client, from a hub on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from collapsescope.app.models import embedding, hub

COMMAND = Path(sys.executable).with_name("collapsescope")
TEXTS = "step,text\n" + "".join(f"{n % 2},A tale of {n // 2} cats.\n" for n in range(20))


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        fault = self.server.fault
        self.server.requests += 1
        if fault == "hangs":
            self.server.closing.wait()
            return None
        if fault == "fails" or "/resolve/" not in self.path:
            self.send_error(503 if fault == "fails" else 404)
            return None
        name = self.path.partition("/resolve/")[2].partition("/")[2]
        content = (self.server.folder / name).read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        if content and self.server.fault == "stalls":
            self.wfile.write(content[:1000])
            self.server.closing.wait()
        elif content:
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as mock:
        mock.folder = hub.locate(embedding._ONNX_EXPORT, embedding._ONNX_FILES).folder
        mock.closing, mock.requests = threading.Event(), 0
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield mock
        mock.closing.set()
        mock.shutdown()


@pytest.mark.parametrize("fault", ["fails", "hangs", "stalls"])
def test_a_bad_hub_gives_a_way_out_and_spoils_no_later_download(server, write, tmp_path, fault):
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("HF_") and not name.lower().endswith("_proxy")
    }
    variables = kept | {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_ETAG_TIMEOUT": "1",
        "HF_HUB_DOWNLOAD_TIMEOUT": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }

    def run():
        words = [COMMAND, "audit", write(TEXTS), "--no-cache"]
        return subprocess.run(words, env=variables, capture_output=True, text=True, timeout=120)

    server.fault = fault
    refused = run()
    assert (refused.returncode, refused.stdout, server.requests > 0) == (2, "", True)
    assert "hf download" in refused.stderr
    assert "Traceback" not in refused.stderr

    server.fault = None
    assert run().returncode == 0
