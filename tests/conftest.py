import numpy as np
import pytest

import maskmime
from maskmime.body import humanoid
from maskmime.cli import main
from maskmime.control.inference import networks

SLOWEST = ("training", "studio_page", "backends", "skills", "ranks", "robot_training", "cli", "adaptation_training")


def pytest_configure(config):
    # xdist would hand out the files with the fewest tests last, and those are the slowest.
    config.option.loadscopereorder = False


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left with one at the end."""
    places = {f"test_{name}": place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session")
def body():
    return humanoid()


def _walk():
    goals = [{"to": 2.5, "steer": {"speed": 1.1}}, {"from": 2.5, "steer": {"direction": 70, "speed": 1.1}}]
    return maskmime.animate({"seconds": 5, "goals": goals})


@pytest.fixture(scope="session")
def walk():
    """Five seconds of the shipped character walking and turning, which serve as motion capture."""
    return _walk()


@pytest.fixture(scope="session")
def controller_walk():
    """The same without the student, for checks that are sensitive to the very clip."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(networks, "has_student", lambda *_: False)
        return _walk()


@pytest.fixture(scope="session")
def walk_bvh(walk, tmp_path_factory):
    path = tmp_path_factory.mktemp("motion") / "walk.bvh"
    walk.save(path)
    return path


@pytest.fixture(scope="session")
def library(walk_bvh, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    assert main(["import", str(walk_bvh), "-o", str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def training_terrain(body):
    from maskmime.learn.data.terrain import TrainingTerrain

    return TrainingTerrain(body, np.random.default_rng(0))


@pytest.fixture
def cli(capsys):
    """Runs the command, and gives its exit status and all that it printed."""

    def run(*words):
        capsys.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run
