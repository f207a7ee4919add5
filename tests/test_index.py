"""Indexes of captions, splits and kinds: ours and HumanML3D's."""

import csv
import shutil
import unicodedata
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from tables import mutated

from maskmime import InputError
from maskmime.learn.config import KINDS
from maskmime.motion.clip import load_clip
from maskmime.motion.labels import match_labels
from maskmime.motion.library import list_library
from maskmime.motion.readers.index import read_index


@pytest.fixture
def match(tmp_path):
    """Gives each file's caption and split, and all the warnings."""

    def match(text, *names):
        (tmp_path / "index.csv").write_text(text, "utf-8")
        entries, warnings = read_index(tmp_path / "index.csv")
        labels, more = match_labels([Path(name) for name in names or ["walk.bvh"]], entries)
        return [own and (own.caption, own.split) for own in labels], "\n".join(warnings + more)

    return match


@pytest.mark.parametrize(
    ("text", "caption"),
    [
        ('file,description,split\nwalk.bvh,"walks, on\n\n# then, stops",test\n', "walks, on\n\n# then, stops"),
        ('file\tdescription\tsplit\nwalk.bvh\ta 6" step\ttest\n', 'a 6" step'),
        ('The file list\n# a "comment\nFile Name;Split;Caption;\n;;;\n# "another\nwalk.bvh; TEST ;a, b;', "a, b"),
        ("| file | split | description |\n|---|---|---|\n| walk.bvh | test | walks |\n", "walks"),
        ('file split description\nwalk.bvh  test "walks on"\n', "walks on"),
        (",file,split,description\n0,walk,test,walks\n", "walks"),
        ("file,split,description\nC:\\takes\\WALK.BVH,test,walks\n", "walks"),
    ],
)
def test_an_ordinary_index_gives_the_whole_caption_and_the_split(match, text, caption):
    assert match(text) == ([(caption, "test")], "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('file\tdescription\tsplit\nwalk.bvh\t"run fast\ttest\n', "line 2: a quote is not closed"),
        ('file,description,split\nwalk.bvh,"run,test\njump.bvh,up 6",train\n', "line 2: a quote is not closed"),
        ('file,split,description\na.bvh,train,"run\nwalk,test,"walks"\n', "line 2: a quote is not closed"),
        ("file,split,description\nwalk.bvh,test,walks, then stops\n", "line 2: 4 cells under 3 titles"),
        ("file,description,split\nwalk.bvh,walks, then stops,test\n", "line 2: 4 cells under 3 titles"),
        ("file,description,split\nwalk.bvh,test\n", "line 2: 'test' is under 'description'"),
        ("file,spilt\nwalk.bvh,test\n", "line 2: 'test' is under 'spilt'"),
        ('file,description,split\na.bvh,"a\nb",train\nwalk.bvh,c,tset\n', "line 4: unknown split 'tset'"),
        ("file,split,split\nwalk.bvh,test,train\n", "'split' twice"),
        ("walk.bvh,test\n", "no header row"),
        ("file\n" + "a/" * 3000, "line 2: the path is past the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_row_that_may_have_lost_its_split_is_refused(match, text, message):
    with pytest.raises(InputError, match=f"index.csv: .*{message}"):
        match(text)


def test_the_limit_is_on_columns_and_not_on_a_captions_words(match):
    assert match("file,description\nwalk," + "on " * 3000)[0] == [(("on " * 3000).strip(), "")]
    with pytest.raises(InputError, match="line 1: past the limit of 2,000 columns"):
        match("file" + ",a" * 3000)


def test_names_are_matched_however_unicode_composes_them(match):
    composed, decomposed = (unicodedata.normalize(form, "café.bvh") for form in ("NFC", "NFD"))
    for row, name in ((composed, decomposed), (decomposed, composed)):
        assert match(f"file,split\n{row},test\n", name) == ([("", "test")], "")


@pytest.mark.parametrize(
    "names", [("a b.bvh", "a_b.bvh"), ("A.bvh", "a.bvh"), ("x/a.bvh", "y/a.bvh"), ("a.bvh", "x/a.bvh")]
)
def test_like_names_keep_their_own_rows(match, names):
    text = f"file,split,description\n{names[0]},test,one\n{names[1]},train,two\n"
    assert match(text, *names) == ([("one", "test"), ("two", "train")], "")


def test_whatever_is_left_unmatched_or_unsaid_is_named(match):
    labels, warnings = match("file,split\na b.bvh,test\nrun.bvh,\n", "a_b.bvh", "run.bvh")
    assert labels == [None, ("", "")]
    assert "line 2: a b.bvh" in warnings and "\n  a_b.bvh" in warnings and "line 3: run.bvh" in warnings


def test_a_caption_that_spills_into_the_kind_is_pointed_out(match):
    assert "kind is several words" in match("file,description,kind\nwalk.bvh,walks, then stops\n")[1]


def test_a_file_that_fits_rows_of_two_folders_stays_out_of_training(match):
    labels, warnings = match("file,split,description\nx/walk.bvh,test,one\ny/walk.bvh,train,two\n")
    assert labels == [("", "test")] and "several folders" in warnings


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    captions = ["".join(["a", *rng.choice([*'ab ,;|"#\t\né'], 12), "z"]) for _ in range(6)]
    rows = [[f"take {row}.bvh", caption, rng.choice(["train", "test"])] for row, caption in enumerate(captions)]
    order = rng.permutation(3)
    with (tmp_path / "index.csv").open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, delimiter=",;\t"[seed % 3], quoting=seed % 2)
        writer.writerows(np.array([["file", "description", "split"], *rows])[:, order])
    entries, _ = read_index(tmp_path / "index.csv")
    assert [[entry.file, entry.labels.caption, entry.labels.split] for entry in entries] == rows


def test_damage_never_makes_a_test_clip_train_in_silence(match):
    rng, results = np.random.default_rng(0), []
    for _ in range(300):
        with suppress(InputError):
            rows = mutated('walk.bvh,"walks,\nstops",test\nrun.bvh,runs,train\n', rng)
            results.append(match(f"file,description,split\n{rows}", "walk.bvh", "run.bvh"))
    assert len(results) > 30
    assert all(warnings or "test" in labels[0][1] or "run" in labels[0][0] for labels, warnings in results)


@pytest.fixture
def imported(body, cli, library, tmp_path):
    """Imports one clip with an index, and gives it with all that was printed."""

    def imported(text, source=library / "walk.npz", output="out"):
        (tmp_path / "index.csv").write_text(text)
        status, printed = cli("import", source, "-o", tmp_path / output, "--index", tmp_path / "index.csv")
        assert status == 0
        return load_clip(tmp_path / output / "walk.npz", body), printed

    return imported


def test_rows_that_disagree_keep_every_caption_and_the_test_split(imported):
    clip, printed = imported("file,split,description\nwalk.npz,test,first\nwalk,train,second\n")
    assert (clip.split, clip.caption, clip.segments) == ("test", "first", (("first", 0, 5), ("second", 0, 5)))
    assert "rows disagree" in printed and "line 3" in printed


def test_captions_may_be_timed(imported):
    clip, printed = imported("file,start,end,caption\nwalk,0,2.5,walks\nwalk,2.5,4,turns\n")
    assert clip.segments == (("walks", 0, 2.5), ("turns", 2.5, 4)) and "warning" not in printed
    clip, printed = imported("file,start,end,caption\nwalk,0:01,0:04,walks\n")
    assert (clip.caption, clip.segments) == ("walks", ()) and "no span of seconds" in printed


def test_a_test_clip_stays_one_until_an_index_says_otherwise(imported, tmp_path):
    imported("file,split\nwalk,test\n")
    assert imported("file,description\nwalk,walks\n", tmp_path / "out/walk.npz", "copy")[0].split == "test"
    clip, printed = imported("file,description\nwalk,walks\n")
    assert clip.split == "test" and "stay test" in printed
    assert imported("file,split\nwalk,train\n")[0].split == "train"


def test_an_index_that_was_not_named_is_pointed_out(cli, library, tmp_path):
    shutil.copytree(library, tmp_path / "in")
    (tmp_path / "in/index.tsv").write_text("file\tsplit\nwalk\ttest\n")
    assert "index.tsv is not read" in cli("import", tmp_path / "in", "-o", tmp_path / "out")[1]


def test_a_broken_clip_is_neither_trained_nor_measured_on(cli, imported, tmp_path):
    assert imported("file,kind\nwalk,Broken\n")[0].kind == "broken"
    with pytest.raises(InputError, match="only train/broken"):
        list_library(tmp_path / "out", split="train", kinds=KINDS)
    status, printed = cli("eval", tmp_path / "out")
    assert status == 2 and "only train/broken" in printed


@pytest.fixture(scope="module")
def smpl(walk, tmp_path_factory):
    path = tmp_path_factory.mktemp("smpl") / "walk.smpl.npz"
    walk.save(path, fps=60)
    return dict(np.load(path, allow_pickle=False))


def test_amass_with_humanml3d_imports_as_it_is(body, cli, smpl, tmp_path):
    root = tmp_path / "amass"
    for folder in ("KIT/3", "KIT/4", "TotalCapture/s1", "texts"):
        (root / folder).mkdir(parents=True)
    for name in ("KIT/3/walk_poses", "KIT/4/walk_poses", "TotalCapture/s1/a_b_stageii"):
        np.savez(root / name, **smpl)
    np.savez(root / "KIT/3/shape", betas=np.zeros(16), gender="male")
    rows = [
        "KIT/3/walk_poses.npy,20,80,000001",
        "KIT/3/walk_poses.npy,20,80,M000001",
        "TotalCapture/s1/a b_poses.npy,0,40,000002",
    ]
    (root / "index.csv").write_text(
        "source_path,start_frame,end_frame,new_name\n" + "".join(f"./pose_data/{row}.npy\n" for row in rows)
    )
    texts = {
        "000001": "a man walks.#a/DET#0.0#0.0\nhe turns left#he/PRON#1.5#2.5\n",
        "M000001": "he turns right##0#0",
        "000002": "go##0#0",
    }
    for name, text in texts.items():
        (root / f"texts/{name}.txt").write_text(text)
    (root / "test.txt").write_text("000002\n")
    status, printed = cli("import", root, "-o", tmp_path / "out")
    assert status == 0 and "3 clips imported, 2 of them in an index; 1 skipped" in printed and "shape.npz" in printed
    first, unlisted, trimmed = (load_clip(path, body) for path in sorted((tmp_path / "out").rglob("*.npz")))
    assert first.caption == "a man walks." and first.segments == (("a man walks.", 1, 4), ("he turns left", 2.5, 3.5))
    assert (unlisted.caption, trimmed.segments, trimmed.split) == ("", (("go", 1, 3),), "test")


@pytest.mark.parametrize(("fps", "step"), [(59.99, 2), (100, 5), (250, 12)])
def test_humanml3d_counts_frames_at_a_whole_step_of_the_take(body, cli, smpl, tmp_path, fps, step):
    (tmp_path / "texts").mkdir()
    np.savez(tmp_path / "walk_poses.npz", **(smpl | {"mocap_framerate": fps}))
    (tmp_path / "index.csv").write_text("source_path,start_frame,end_frame,new_name\nwalk_poses.npy,4,20,000001.npy\n")
    (tmp_path / "texts/000001.txt").write_text("walks##0#0\nsteps##0.1#0.5\n")
    status, printed = cli("import", tmp_path, "-o", tmp_path / "out")
    assert status == 0 and "no test.txt" in printed
    spans = [segment[1:] for segment in load_clip(tmp_path / "out/walk_poses.npz", body).segments]
    assert np.allclose(spans, np.array([[4, 20], [6, 14]]) * step / fps)


def test_humanml3d_labels_its_own_arrays_and_their_mirror_images(match, tmp_path):
    (tmp_path / "texts").mkdir()
    for name, text in {
        "test": "000001",
        "texts/000001": "turns left##0#0",
        "texts/M000001": "turns right##0#0",
    }.items():
        (tmp_path / f"{name}.txt").write_text(text)
    index = "source_path,start_frame,end_frame,new_name\n./pose_data/a_poses.npy,0,40,000001.npy\n"
    labels = [("turns left", "test"), ("turns right", "test")]
    assert match(index, "new_joints/000001.npy", "new_joints/M000001.npy") == (labels, "")
