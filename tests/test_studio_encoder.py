"""The studio's command, while the download of the sentence encoder stalls or breaks. A local server plays the hub."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from websockets.sync.client import connect

from maskmime.control.text.encoder import FOLDER_VARIABLE, REVISION

NEW_WORDING = "amble along while greeting a neighbour"


class Hub(BaseHTTPRequestHandler):
    """Sends the start of a file. It then breaks off, but only once `may_break` is set."""

    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"X-Repo-Commit": REVISION, "ETag": '"0"', "Content-Length": "1000000"}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        if self.server.may_break.is_set():
            self.send_error(404)
            return
        self.do_HEAD()
        self.wfile.write(bytes(1000))
        self.server.stalled.set()
        self.server.may_break.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.stalled, server.may_break = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.may_break.set()
        server.shutdown()


def test_the_take_goes_on_and_the_page_is_told(hub, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", FOLDER_VARIABLE))}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "cache")}
    environment |= {"HF_HUB_DOWNLOAD_TIMEOUT": "600", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    command = [sys.executable, "-m", "maskmime", "studio", "--port", "0", "--no-browser", "--saves", tmp_path]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as studio:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", studio.stdout.readline())[0]
            with connect(f"ws://{address}/studio", proxy=None, max_queue=None) as socket:
                state = {}

                def do(action, until, **values):
                    socket.send(json.dumps({"action": action, **values}))
                    while not (state and until()):
                        state.update(json.loads(socket.recv(timeout=120)))

                do("say", lambda: "sentence encoder" in state["busy"], text=NEW_WORDING)
                assert hub.stalled.wait(120)
                do("steer", lambda: state["clock"]["frame"] > 10, direction=0, speed=1)
                do("toggle", lambda: state["clock"]["mode"] == "Paused")
                hub.may_break.set()
                do("deselect", lambda: "notice" in state and not state["busy"])
                assert state["notice"]["text"].startswith("The sentence encoder")
                assert state["notice"]["prompt"] == NEW_WORDING and len(state["bars"]) == 1

                hub.stalled.clear()
                hub.may_break.clear()
                do("say", lambda: state["busy"], text=NEW_WORDING)
                assert hub.stalled.wait(120)
                do("stop", lambda: not state["busy"])
            studio.send_signal(signal.SIGINT)
            assert "Traceback" not in studio.communicate(timeout=120)[1] and studio.returncode == 0
            (saved,) = tmp_path.glob("*.yaml")
            assert "steer" in saved.read_text()
        finally:
            studio.kill()
