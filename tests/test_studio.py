"""The studio's session, files and server, without a browser."""

import http.client
import io
import socket
import zipfile

import numpy as np
import pytest
import yaml

import maskmime
from maskmime import InputError
from maskmime.control.offline import DEMO_SCENE
from maskmime.studio import session as sessions
from maskmime.studio.app import Studio
from maskmime.studio.server import Server, listen
from maskmime.studio.session import Session
from maskmime.studio.transfers import Transfers, scene_text

WALK = {"steer": {"speed": 1.2}}

HUMANOID = {"weights": None, "body": "humanoid"}


@pytest.fixture
def session():
    return Session(None, None)


def run(session, seconds):
    for _ in range(round(seconds * 30)):
        session.tick()


def replays(session):
    return np.array_equal(maskmime.animate(session.live.scene()).qpos.astype(np.float32), session.frames)


def test_the_take_waits_for_a_first_direction(session):
    run(session, 3)
    assert session.waiting and session.live.time == 0.5
    session.direct("steer", WALK)
    run(session, 2)
    assert session.place[0].real > 1.5


def test_an_opened_scene_plays_to_its_end_and_reset_brings_it_back():
    session = Session(DEMO_SCENE, None)
    run(session, 2)
    session.push(300)
    run(session, 1)
    session.reset()
    run(session, 20)
    assert session.waiting
    assert np.array_equal(maskmime.animate(DEMO_SCENE).qpos.astype(np.float32), session.frames)


def test_waypoints_are_walked_in_order(session):
    session.walk_to(2 + 0j)
    run(session, 0.5)
    session.walk_to(2 + 2j)
    run(session, 5)
    assert min(abs(complex(*pose[:2]) - 2) for pose in session.frames) < 0.35
    assert abs(session.place[0] - (2 + 2j)) < 0.25


def test_scrubbing_keeps_the_take_until_a_direction_records_over_it(session):
    session.direct("steer", WALK)
    run(session, 3)
    whole = list(session.frames)
    session.scrub(1)
    run(session, 1)
    assert np.array_equal(session.pose, whole[30])
    session.toggle()
    run(session, 0.5)
    assert np.array_equal(session.pose, whole[45]) and len(session.frames) == len(whole)
    session.direct("steer", {"steer": {"direction": 90}})
    run(session, 3)
    assert np.array_equal(session.frames[:46], whole[:46]) and len(session.frames) == 136
    assert session.place[0].imag > 2 and replays(session)


def test_a_seat_is_placed_and_sat_on_without_losing_the_take(session):
    session.direct("steer", WALK)
    run(session, 2)
    before = np.array(session.frames)
    with pytest.raises(InputError, match="passes through that spot"):
        session.add_seat("chair", 1 + 0j)
    session.sit("chair")
    run(session, 9)
    assert np.allclose(session.frames[:61], before, atol=1e-4)
    (status,) = session.live.statuses(*session.body.kinematics(session.pose))
    assert status.goal == "sit on the chair" and int(status.off.split()[0]) < 20 and session.pose[2] < 0.7
    assert replays(session)


def test_another_terrain_or_seed_keeps_the_directions_and_a_bad_one_changes_nothing(session):
    session.direct("steer", WALK)
    run(session, 3)
    with pytest.raises(InputError, match="seed"):
        session.change(seed="seven")
    assert session.pose[2] < 1.1
    session.change(terrain="stairs", seed="7")
    run(session, 1)
    assert session.pose[2] > 1.5 and session.live.scene()["seed"] == 7 and replays(session)


def test_a_full_take_is_kept_while_the_character_goes_on_and_record_begins_another(session, monkeypatch):
    monkeypatch.setattr(sessions, "TAKE_FRAMES", 30)
    session.direct("steer", WALK)
    run(session, 4)
    assert len(session.frames) == 31 and replays(session)
    with pytest.raises(InputError, match="the take is full"):
        session.sit("chair")
    session.record()
    run(session, 1)
    assert session.frames[0][0] > 3.5 and session.pose[0] > session.frames[0][0] + 0.4 and replays(session)


def test_adapting_a_part_takes_it_from_its_last_source(session):
    for parts in (["left_arm"], ["torso"], ["left_arm", "right_arm"]):
        session.direct(
            f"adapt {' '.join(parts)}", {"adapt": {"parts": parts, "text": "bow" if "torso" in parts else "raise"}}
        )
        run(session, 0.2)
    assert list(session.held) == ["adapt torso", "adapt left_arm right_arm"] and replays(session)


def test_a_scene_with_uploads_downloads_as_a_zip_that_animates_anywhere(session, walk_bvh, tmp_path):
    transfers = Transfers(tmp_path / "kept", HUMANOID)
    first, second = (transfers.receive("../<b>my walk.BVH", walk_bvh.read_bytes())[0] for _ in range(2))
    assert first != second and first.parent == transfers.folder
    session.direct("follow", {"follow": {"clip": str(second), "joints": "vr"}})
    run(session, 2)
    name, content = transfers.export(session.live.scene(), "Scene")
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path / "elsewhere")
    second.unlink()
    assert name == "scene.zip"
    assert np.array_equal(maskmime.animate(tmp_path / "elsewhere/scene.yaml").qpos.astype(np.float32), session.frames)


@pytest.mark.parametrize(
    ("name", "message"), [("a.bvh", "^a.bvh"), ("a.csv", "a.csv"), ("a.yaml", "not a motion file")]
)
def test_a_bad_upload_is_named_and_not_kept(tmp_path, name, message):
    with pytest.raises(InputError, match=message) as refusal:
        Transfers(tmp_path, HUMANOID).receive(name, b"nothing of the kind")
    assert str(tmp_path) not in str(refusal.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("prompt", ["wave: [twice], # now", "null", "1.5", "two\nlines", "é “x” \\ '"])
def test_a_prompt_survives_the_scene_file(prompt):
    scene = {"seconds": 1.0, "terrain": "flat", "goals": [{"from": 0.0, "live": True, "text": prompt}]}
    assert yaml.safe_load(scene_text(scene)) == scene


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
def test_it_warns_when_others_can_reach_it(cli, monkeypatch, flags):
    monkeypatch.setattr(Studio, "run", lambda self: None)
    status, said = cli("studio", "--port", 0, "--no-browser", *flags)
    assert status == 0 and ("anyone who reaches" in said) == bool(flags)


def test_a_busy_port_and_a_bad_scene_are_reported(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        status, said = cli("studio", "--port", busy.getsockname()[1])
    assert status == 2 and "in use" in said and "--port" in said
    (tmp_path / "scene.yaml").write_text("terrain: lava")
    status, said = cli("studio", tmp_path / "scene.yaml", "--port", 0)
    assert status == 2 and "unknown terrain 'lava'" in said
