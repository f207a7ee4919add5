"""The studio as it is used, in a real browser."""

import base64
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from studio_page import SIZE, Tab, start_studio

import maskmime
from maskmime.motion.gltf.document import read_gltf
from maskmime.studio.document import Document

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or its path in CHROMIUM")
QUIET = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
WAVE = "wave with the left hand"
CHAIR = {"objects": [{"name": "chair", "kind": "chair", "position": [1, 0], "facing": 180}]}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader", *QUIET.split()])


@pytest.fixture(scope="module")
def first_tab(browser, tmp_path_factory):
    tab = Tab(browser, start_studio(tmp_path_factory.mktemp("saves")))
    yield tab
    tab.served.server.stop()
    assert all(url.startswith((f"http://127.0.0.1:{tab.served.port}", "data:", "blob:")) for url in tab.requests)


def begin(tab, world):
    tab.session.opened = Document(world=world)
    tab.session.begin(tab.session.opened, "")
    tab.session.history.past.clear()
    tab.sync()


@pytest.fixture
def tab(first_tab):
    first_tab.served.studio.actions.selection.select(None)
    begin(first_tab, {})
    first_tab.page.evaluate("document.querySelectorAll('.notice').forEach(notice => notice.remove())")
    first_tab.show("Move")
    yield first_tab
    assert not first_tab.errors


def walk_and_wave(tab, seconds):
    tab.walk()
    tab.say(WAVE)
    tab.play(seconds)


def test_keys_the_stick_and_a_prompt_make_a_take_that_its_downloaded_scene_replays(tab, tmp_path):
    tab.draw()
    tab.page.keyboard.down("d")
    tab.play(1.5)
    tab.page.keyboard.up("d")
    tab.say(WAVE)
    box = tab["#stick"].bounding_box()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
    tab.page.mouse.down()
    tab.play(0.5)
    assert "at 132°" in tab.goals and tab["#mode"].inner_text() == "Recording"
    tab.page.mouse.up()
    tab.key("Space")
    # The camera looks along (-3.1, 3.4), so its right is 42 degrees from +X.
    assert abs(np.angle(tab.places[45], deg=True) - 42) < 15 and len(tab.bars) == 3
    assert np.array_equal(maskmime.animate(tab.download("Scene", tmp_path)).qpos, tab.take)
    assert np.array_equal(np.load(tab.download("NPZ", tmp_path))["qpos"], tab.take)


def test_bars_are_dragged_stretched_edited_and_deleted_and_the_keys_undo_and_redo(tab):
    tab.walk()
    tab.play(2)
    tab.scrub(0.5)
    second = tab.x_of(1) - tab.x_of(0)
    tab.drag(tab[".bar"], second)
    assert abs(tab.places[30]) < 0.1 and abs(tab.places[90]) > 1.5
    tab.drag(tab[".bar [data-edge=end]"], -second)
    assert [(goal.start, goal.end) for goal in tab.session.document.goals] == [(30, 60)]
    tab[".bar"].click()
    tab.sync()
    tab.page.get_by_label("Speed, m/s").fill("9")
    tab.key("Enter")
    assert "Missed: speed off by" in tab[".bar.missed"].inner_text() and "speed off by" in tab[".reason"].inner_text()
    tab.key("Delete")
    assert not tab.bars
    for _ in range(4):
        tab.key("Control+z")
    assert [(goal.start, goal.end, goal.value["speed"]) for goal in tab.session.document.goals] == [(0, 60, 1.2)]
    tab.key("Control+Shift+z")
    tab.key("Control+y")
    assert [(goal.start, goal.end) for goal in tab.session.document.goals] == [(30, 60)]


def test_a_key_is_posed_by_dragging_a_joint(tab):
    tab.scrub(1.5)
    tab.key("k")
    tab.draw()
    tab.drag(tab.page.get_by_label("Right hand", exact=True).first, 0, -60)
    (key,) = tab.session.document.goals
    wanted = key.value["right_hand"]["position"]
    assert key.start == 45 and wanted[2] > 1.2 and abs(tab.heights("right_hand")[45] - wanted[2]) < 0.15
    assert tab.bars == ["key of right hand"]


def test_an_object_is_moved_and_removed_and_a_character_added(tab):
    tab.show("World")
    tab["#kind"].select_option("crate")
    tab.press("Place")
    tab.click_ground(1 + 1j)
    tab.draw()
    start, end = tab.pixel([1, 1, 0]), tab.pixel([-1, -1, 0])
    tab.drag(tab.page.get_by_label("Move it"), end[0] - start[0], end[1] - start[1])
    assert np.allclose(tab.session.document.objects["crate"]["position"], [-1, -1], atol=0.1)
    tab.press("Remove")
    tab.press("Add character")
    tab.click_ground(1 + 1j)
    tab.say(WAVE)
    assert not tab.session.document.objects and tab.session.document.goals[0].who == "character2"
    tab[".lane.who"].first.click()
    tab.sync()
    assert tab.goals == "No goals"


def test_a_dropped_character_performs_and_takes_a_download_as_a_loop_in_place(tab, walk, tmp_path):
    walk.save(tmp_path / "hero.glb", trim=(0, 0.2), scenery=False)
    tab.page.evaluate(
        """text => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([Uint8Array.from(atob(text), one => one.charCodeAt(0))], "hero.glb"));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        base64.b64encode((tmp_path / "hero.glb").read_bytes()).decode(),
    )
    tab.until(lambda: tab.session.document.rigs)
    walk_and_wave(tab, 5)
    tab.press("Pause")
    body = tab.session.body
    wrist = body.kinematics(tab.session.pose)[0][body.index("left_wrist")]
    find = """name => {
        drawFrame();
        const nodes = __viserMutable.nodeRefFromName, bone = nodes["/world/rig0"]?.getObjectByName(name);
        return bone ? nodes["/world"].worldToLocal(bone.getWorldPosition(bone.position.clone())).toArray() : [0, 0, 0];
    }"""
    tab.until(lambda: np.allclose(tab.page.evaluate(find, body.rig_names[body.index("left_wrist")]), wrist, atol=0.1))
    tab.scrub(1.5)
    tab.key("i")
    assert f"Frames: {150 - 45 + 1}" in tab.download("BVH", tmp_path).read_text()
    gltf = read_gltf(tab.download("GLB", tmp_path, "As a loop", "In place"))
    assert [animation["name"] for animation in gltf.json["animations"]] == ["hero", "take"]
    for sampler in gltf.json["animations"][-1]["samplers"]:
        first, last = gltf.array(sampler["output"])[[0, -1]]
        assert min(np.abs(first - last).max(), np.abs(first + last).max()) < 0.01


def test_new_take_reset_and_a_handle_during_playback_lose_nothing(tab):
    walk_and_wave(tab, 1.5)
    take = tab.take
    tab.press("New take")
    assert "kept" in tab["#notices"].inner_text()
    tab.play(0.5)
    tab.key("Enter")
    assert len(tab.take) == 16
    tab.press("Reset")
    tab.press("Undo")
    tab.key("Control+z")
    assert np.array_equal(tab.take, take)
    tab.scrub(0.5)
    tab.press("Play")
    tab.show("Pose")
    tab["#holds"].get_by_label("Right hand").check()
    tab.sync()
    assert len(tab.bars) == 3 and len(tab.take) == len(take) and abs(tab.places[-1]) > 1


@pytest.mark.parametrize("way", ["Stop all", "one by one"])
def test_goals_that_are_withdrawn_in_the_past_end_there(tab, way):
    stop = 3 if way == "Stop all" else 1
    walk_and_wave(tab, 6 if way == "Stop all" else 2.5)
    tab.scrub(stop)
    if way == "one by one":
        tab["#speed"].fill("0")
        tab.sync()
    tab.press(way.replace("one by one", "End it"))
    tab.press("Play")
    tab.play(1.5)
    assert tab.goals == "No goals" and abs(tab.places[-1] - tab.places[30 * stop]) < 0.8
    assert abs(tab.places[30 * stop]) > 0.6 * stop and tab.heights("left_hand")[-1] < 1.2


@pytest.mark.parametrize("by_words", [False, True])
def test_a_gesture_that_is_typed_into_a_walk_goes_on_top_of_it(tab, by_words):
    tab.say("walk forward") if by_words else tab.walk()
    tab.play(3)
    tab.scrub(1)
    tab.say(WAVE)
    heights = tab.heights("left_hand")
    assert abs(tab.places[90] - tab.places[60]) > 0.8 and heights[60:].max() > 1.4 > heights[:30].max()


def test_goals_are_listed_when_scrubbed_over_played_back_and_given_while_paused(tab):
    tab.walk()
    tab.play(1.5)
    tab.press("Pause")
    tab.say(WAVE)
    assert WAVE in tab.goals and "steer" in tab.goals
    tab.scrub(0.5)
    assert "steer 1.2 m/s" in tab.goals and WAVE not in tab.goals
    tab.press("Play")
    tab.play(1.5)
    assert WAVE in tab.goals and "steer" not in tab.goals


@pytest.mark.filterwarnings("ignore::maskmime.PromptWarning")
def test_a_long_sentence_is_shown_whole_as_bars_and_in_words_and_markup_stays_text(tab):
    begin(tab, CHAIR)
    tab.say("<img src=x onerror=window.spoiled=1> walk")
    assert "<img" in tab.goals
    tab.key("Control+z")
    tab.say(f"take two steps backwards, turn left, then walk to the chair and sit down, and then {WAVE} twice")
    assert [bar.strip("“").split()[0] for bar in tab.bars] == ["take", "turn", "wave", "sit"]
    assert tab["#understood li"].count() == 4
    cut = "nodes => nodes.some(node => node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight)"
    assert "wave" in tab["#understood"].inner_text() and not tab["#now, #now div, #now li"].evaluate_all(cut)
    assert tab.page.evaluate("window.spoiled") is None


def test_escape_cancels_placing_and_a_sofa_is_not_put_on_a_chair(tab):
    begin(tab, CHAIR)
    tab.show("World")
    tab["#kind"].select_option("sofa")
    tab.press("Place")
    tab.click_ground(1.2 + 0.5j)
    tab.told("The sofa would stand in the chair")
    tab.press("Place")
    tab.key("Escape")
    tab.click_ground(-1 - 1j)
    tab.play(4)
    assert list(tab.session.document.objects) == ["chair"] and abs(tab.places[-1] - (-1 - 1j)) < 0.3


def test_getting_up_from_a_fall_does_not_lead_to_a_chair(tab):
    begin(tab, {"objects": [CHAIR["objects"][0] | {"position": [3, -2]}]})
    tab["#force"].fill("2000")
    tab.press("Left")
    tab.play(1.6)
    fell_at = tab.places[-1]
    assert tab.heights("head")[-1] < 0.5 and tab[".fall"].count() == 1
    tab.press("Get up")
    tab.play(6)
    assert tab.heights("head")[-1] > 1.4 and abs(tab.places[-1] - fell_at) < 1.5


def test_sit_takes_the_kind_of_seat_that_was_chosen_and_finds_it_a_place(tab):
    begin(tab, {"objects": [CHAIR["objects"][0] | {"position": [0, 2]}]})
    for direction, seconds in ((0, 2.5), (180, 3), (0, 1)):
        tab["#direction"].fill(str(direction))
        tab.play(seconds)
    before = tab.places
    tab["#seat"].select_option("sofa")
    tab.press("Sit")
    assert list(tab.session.document.objects) == ["chair", "sofa"] and "sit on sofa" in tab.goals
    assert np.abs(tab.places[: len(before)] - before).max() < 0.05 and not tab[".notice.bad"].count()


def test_a_new_take_begins_seated_and_get_up_stands(tab, tmp_path):
    begin(tab, CHAIR)
    tab.press("Sit")
    tab.play(5.5)
    seated = tab.session.pose
    tab.press("New take")
    tab.say(WAVE)
    tab.play(1.5)
    assert seated[2] < 0.7 and np.abs(tab.take[:, :3] - seated[:3]).max() < 0.1
    tab.press("Get up")
    tab.play(3)
    assert tab.heights("pelvis")[-1] > 0.85
    assert np.array_equal(maskmime.animate(tab.download("Scene", tmp_path)).qpos, tab.take)


def test_a_click_behind_a_walking_character_is_arrived_at(tab):
    tab.walk()
    tab.play(2)
    tab.click_ground(behind := tab.places[-1] - 1.3)
    tab.play(5)
    assert abs(tab.places[-1] - behind) < 0.15


def test_the_keys_steer_and_stop_after_a_prompt(tab):
    tab.say(WAVE)
    tab.page.keyboard.down("w")
    tab.play(0.2)
    assert "steer" in tab.goals and tab["#prompt"].input_value() == ""
    tab.page.keyboard.up("w")
    tab.key("Escape")
    assert tab.goals == "No goals"


def test_errors_are_in_the_pages_own_words_and_a_good_upload_is_tracked(tab, walk_bvh, tmp_path):
    tab.say("?!")
    assert tab.told("needs words").startswith("A prompt needs words") and tab["#prompt"].input_value() == "?!"
    tab["#prompt"].clear()
    tab.show("Clip")
    (tmp_path / "jump.amc").write_text(":FULLY-SPECIFIED\n1\nroot 0 0 0 0 0 0\n")
    tab.choose("Upload a motion file", tmp_path / "jump.amc")
    said = tab.told("jump.amc: an .amc needs its skeleton")
    assert "--" not in said and "undefined" not in said
    with (tmp_path / "huge.bvh").open("wb") as stream:
        stream.truncate(65 << 20)
    tab.choose("Upload a motion file", tmp_path / "huge.bvh")
    tab.told("huge.bvh: larger than the limit of 64 MB")
    tab.choose("Upload a motion file", walk_bvh)
    tab.until(lambda: tab.bars == ["follow walk"])
    tab.play(2)
    assert tab.session.place[0].real > 1


def test_hints_cover_nothing_and_a_phone_shows_the_character_and_every_control(tab):
    covered = """() => [...document.querySelectorAll("header button, #transport button, #prompt, aside button")]
        .filter(control => control.offsetWidth).filter(control => {
            control.scrollIntoView({ block: "nearest" });
            const { left, right, top, bottom } = control.getBoundingClientRect();
            const above = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
            return left < 0 || right > innerWidth || !control.contains(above);
        }).map(control => control.outerHTML)"""
    for control in ("#play", "#prompt"):
        tab[control].hover()
        assert tab["#hint"].inner_text() and tab.page.evaluate(covered) == []
    tab.page.set_viewport_size({"width": 390, "height": 760})
    try:
        tab.until(lambda: tab["#root canvas"].last.bounding_box()["width"] == 390)
        tab.draw()
        assert tab.page.evaluate(covered) == []
        for height in (0, 1, 1.75):
            at = tab.pixel([0, 0, height])
            assert tab.page.evaluate("([x, y]) => document.elementFromPoint(x, y).tagName", at) == "CANVAS"
    finally:
        tab.page.set_viewport_size(SIZE)


def test_two_tabs_edit_one_take_and_one_that_closes_lets_go(tab, browser):
    other = Tab(browser, tab.served)
    tab.say(WAVE)
    other.page.keyboard.down("w")
    other.play(0.5)
    assert len(tab.bars) == 2 and other.bars == tab.bars and "steer" in tab.goals
    other.page.close()
    tab.until(lambda: "steer" not in tab.goals)
    tab.press("Undo")
    assert len(tab.bars) == 1


def restart(tab, **options):
    tab.served.server.stop()
    expect(tab["#mode"]).to_have_text("Connection lost")
    tab.served = start_studio(tab.served.studio.saves.folder, tab.served.port, **options)
    expect(tab["#mode"]).to_have_text("Ready")


def test_a_lost_connection_is_told_of_and_the_take_is_offered_after_a_restart(tab, tmp_path):
    walk_and_wave(tab, 1)
    tab.served.studio.saves.keep_up(now=True)
    take = tab.take
    assert tab["#mode"].inner_text() == "Recording"
    restart(tab)
    assert not tab.bars
    tab.press("Continue it")
    assert np.array_equal(tab.take, take) and len(tab.bars) == 2
    (tmp_path / "scene.yaml").write_text("goals: [{to: 1, steer: {direction: 90}}]")
    tab.press("Open")
    tab.choose("A scene file", tmp_path / "scene.yaml")
    tab.until(lambda: tab.bars == ["steer 1.2 m/s at 90°"])


@pytest.mark.skipif("MENAGERIE_ROOT" not in os.environ, reason="needs MENAGERIE_ROOT")
def test_the_g1_is_directed_and_downloaded(tab, tmp_path):
    restart(tab, body="g1")
    assert tab["#sit"].is_hidden()
    tab.click_ground(1 + 1j)
    tab.say(WAVE)
    tab.play(4)
    assert abs(tab.places[-1] - (1 + 1j)) < 0.25
    assert np.array_equal(maskmime.animate(tab.download("Scene", tmp_path), body="g1").qpos, tab.take)
    assert np.loadtxt(tab.download("CSV", tmp_path), delimiter=",").shape == tab.take.shape
