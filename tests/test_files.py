"""Text in any usual encoding, and outputs that never cost the user a file."""

import json
import os
from pathlib import Path

import pytest

from maskmime import InputError
from maskmime.document import from_data, read_document
from maskmime.files import MEGABYTE, check_output, protect_inputs, read_text, write_bytes

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and POSIX's limits")


@pytest.fixture
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bytes(path := Path("clips/walk.bvh"), b"old")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "text: \xe9\n",
        "90\xb0",
        "M\xfcller",
        "a \xbd \xd7 \u2026 \u20ac5 it\u2019s",
        "# coding: cp1252 \xe9\n",
        "1,2,3\n" * 900 + "caf\xe9\n" + "4,5,6\n" * 2000,
    ],
    ids=range(7),
)
def test_text_reads_right_however_short(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "a", MEGABYTE) == text


def test_a_name_in_another_encoding_spoils_only_itself(tmp_path):
    (tmp_path / "a").write_bytes("ROOT \u8170\nOFFSET 1 2 3".encode("shift_jis"))
    assert read_text(tmp_path / "a", MEGABYTE).endswith("\nOFFSET 1 2 3")


@pytest.mark.parametrize("options", [{}, {"ensure_ascii": False}, {"indent": "\t"}, {"separators": (",", ":")}])
def test_what_json_dump_writes_is_read(tmp_path, options):
    names = ["chair \U0001f642", "\\\U0001f642", r"C:\ud83d\ude42", "caf\xe9 / \u6b69"]
    (tmp_path / "a.json").write_text(json.dumps({"names": names}, **options), "utf-8")
    assert [node.text() for node in read_document(tmp_path / "a.json").fields(["names"])["names"].items()] == names


@pytest.mark.parametrize("typed", ["Caf\xe9 chair", "cafe\u0301-chair", "caf\xe9\xa0chair", "\uff43af\xe9\u3000chair"])
def test_a_name_is_found_however_its_letters_are_composed(typed):
    assert from_data(typed, "scene").choice("object", ["stool", "caf\xe9_chair"]) == "caf\xe9_chair"


@posix_only
@pytest.mark.parametrize("name", ["clips/walk.bvh", "new/../clips/walk.bvh", "linked/walk.bvh", "soft.bvh", "hard.bvh"])
def test_what_was_read_is_not_replaced_under_any_name(clip, name):
    Path("linked").symlink_to("clips")
    Path("soft.bvh").symlink_to(clip)
    Path("hard.bvh").hardlink_to(clip)
    with protect_inputs():
        read_text(clip, MEGABYTE)
        with pytest.raises(InputError, match="would be overwritten"):
            write_bytes(Path(name), b"new")
        write_bytes(Path("other.bvh"), b"new")
    assert clip.read_bytes() == b"old"
    write_bytes(clip, b"new")
    assert clip.read_bytes() == b"new"


def test_reading_a_planned_output_is_refused_at_once(clip):
    with protect_inputs(outputs=[clip.absolute()]), pytest.raises(InputError, match="would be overwritten"):
        read_text(clip, MEGABYTE)


def test_reads_reach_outer_blocks_and_later_ones(clip, monkeypatch):
    with protect_inputs() as read, protect_inputs():
        read_text(clip, MEGABYTE)
    monkeypatch.chdir("clips")
    with pytest.raises(InputError, match="would be overwritten"), protect_inputs(read, [Path("walk.bvh")]):
        pytest.fail("the output is checked on entry")


def test_a_read_only_output_is_kept(clip):
    clip.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        write_bytes(clip, b"new")
    assert clip.read_bytes() == b"old"


@posix_only
@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("clips", "not a file"),
        ("clips/walk.bvh/a.npz", "cannot write"),
        ("x" * 256, "too long"),
        (f"new/{'x' * 256}/a.npz", "too long"),
    ],
    ids=["folder", "under a file", "long name", "long name of a new folder"],
)
def test_an_output_that_cannot_be_written_is_known_beforehand(clip, name, problem):
    with pytest.raises(InputError, match=problem):
        check_output(Path(name))


@posix_only
def test_checking_an_output_leaves_nothing(clip):
    check_output(Path("new/folder") / ("x" * 255))
    assert sorted(Path().rglob("*")) == [clip.parent, clip]
