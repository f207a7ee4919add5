"""The studio's server and command, without a browser."""

import http.client
import socket

import pytest

from maskmime.studio.app import Studio
from maskmime.studio.server import Server, listen


@pytest.fixture(scope="module")
def port():
    listener = listen("127.0.0.1", 0)
    server = Server(listener, "127.0.0.1")
    yield listener.getsockname()[1]
    server.stop()


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("127.0.0.1:{}", "http://127.0.0.1:{}", 101),
        ("localhost:{}", "http://localhost:{}", 101),
        ("127.0.0.1:{}", "http://127.0.0.1:1", 403),
        ("127.0.0.1:{}", "https://other.example", 403),
        ("127.0.0.1:{}", "null", 403),
        ("other.example:{}", "http://other.example:{}", 403),
    ],
)
def test_only_the_studios_own_page_may_connect(port, host, origin, status):
    import viser

    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers = {
        "Host": host.format(port),
        "Origin": origin.format(port),
        "Upgrade": "websocket",
        "Connection": "Upgrade",
    }
    headers |= {"Sec-WebSocket-Key": "a" * 22 + "==", "Sec-WebSocket-Version": "13"}
    connection.request("GET", "/", headers=headers | {"Sec-WebSocket-Protocol": f"viser-v{viser.__version__}"})
    assert connection.getresponse().status == status
    connection.close()


def test_the_page_cannot_be_framed_or_reach_outside(port):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/")
    policy = connection.getresponse().getheader("Content-Security-Policy")
    connection.close()
    assert "frame-ancestors 'none'" in policy and policy.startswith("default-src 'self'")


@pytest.mark.parametrize("flags", [(), ("--host", "0.0.0.0")])
def test_it_warns_when_others_can_reach_it(cli, monkeypatch, flags, tmp_path):
    monkeypatch.setattr(Studio, "run", lambda self: None)
    status, said = cli("studio", "--port", 0, "--no-browser", "--saves", tmp_path, *flags)
    assert status == 0 and ("anyone who reaches" in said) == bool(flags)


def test_a_busy_port_and_a_bad_scene_are_reported(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        status, said = cli("studio", "--port", busy.getsockname()[1])
    assert status == 2 and "in use" in said and "--port" in said
    (tmp_path / "scene.yaml").write_text("terrain: lava")
    status, said = cli("studio", tmp_path / "scene.yaml", "--port", 0)
    assert status == 2 and "unknown terrain 'lava'" in said
