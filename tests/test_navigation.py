import numpy as np
import pytest

import maskmime
from maskmime import Crowd, GoTo, Steer
from maskmime.control.planning.wayfinding import find_way, line
from maskmime.control.results.report import make_report
from maskmime.control.scene.loader import load_scene, load_world
from maskmime.evaluation.contacts import touching_frames
from maskmime.world.obstacles import clearance


def box(x, y, *size):
    return {"kind": "box", "position": [x, y], "size": size}


def go_to(x, y):
    return [{"path": {"points": [[x, y]]}}]


def way_among(objects, end=4 + 0j):
    prints = load_world({"objects": objects}).fixed_footprints
    way = find_way(0j, end, prints)
    return way, clearance(prints, line(*way.points), 9).min()


def test_a_way_keeps_to_the_middle_of_a_door_in_a_long_wall():
    way, room = way_among([box(2, 20.8, 0.1, 39, 2), box(2, -19, 0.1, 39, 2)])
    assert way.arrives and room > 0.3


@pytest.mark.parametrize(("width", "height", "crosses"), [(1, 0.3, False), (16, 0.3, True), (16, 0.4, False)])
def test_only_what_is_low_and_far_to_go_round_is_crossed(width, height, crosses):
    way, room = way_among([box(2, 0, 0.8, width, height)])
    assert way.arrives and (room < 0) == crosses


def test_a_way_passes_under_a_beam():
    assert len(way_among([box(2, 0, 0.3, 9, 0.3) | {"elevation": 2}])[0].points) == 2


def test_one_point_goes_round_a_bench_and_several_are_taken_as_given(body):
    scene = {"seconds": 4, "objects": [{"kind": "bench", "position": [1.5, 0]}]}
    around = maskmime.animate(scene | {"goals": go_to(3, 0)})
    assert around.report.goals[0].met and not touching_frames(body, load_world(scene), around.qpos).any()
    straight = maskmime.animate(scene | {"seconds": 2, "goals": [{"path": {"points": [[0, 0], [2.4, 0]]}}]})
    assert touching_frames(body, load_world(scene), straight.qpos).any()


def test_no_way_through_is_reported():
    pen = [box(x, 0, 0.1, 2, 1) for x in (1.5, 3.5)] + [box(2.5, y, 2, 0.1, 1) for y in (-1, 1)]
    report = maskmime.animate({"seconds": 2.5, "objects": pen, "goals": go_to(2.5, 0)}).report
    assert "MISSED: no way through" in str(report) and report.fell_at is None


def test_it_steps_onto_a_platform_where_a_fall_still_counts(body):
    scene = {"seconds": 3.5, "objects": [box(2, 0, 2, 2, 0.33)], "goals": go_to(2, 0)}
    take = maskmime.animate(scene)
    assert take.qpos[-1, 2] > 1.2 and take.report.goals[0].met and take.report.fell_at is None
    lying = body.placed(body.lying, np.eye(3), np.array([2, 0, 0.33]))
    assert make_report(body, [], np.array([take.qpos[-1], lying]), load_world(scene)).fell_at is not None


def test_two_who_swap_places_give_way(body):
    second = {"start": {"position": [3, 0], "facing": 180}, "goals": go_to(0, 0)}
    scene = {"seconds": 4, "characters": [{"goals": go_to(3, 0)}, second]}
    take = maskmime.animate(scene)
    assert all(goal.met for goal in take.report.goals)
    assert not touching_frames(body, load_scene(scene, body).world, take.qpos).any()


@pytest.mark.parametrize("avoid", [False, True])
def test_a_crowd_keeps_apart_only_if_asked(avoid):
    crowd, gaps = Crowd([(0, 0), (3, 0)], facings=[0, 180], avoid=avoid), []
    for _ in range(65):
        crowd.step([Steer(), GoTo((-1, 0))])
        gaps.append(np.linalg.norm(np.subtract(*crowd.body_pos[:, 0])))
    assert (min(gaps) > 0.6) == avoid and crowd.body_pos[0, 0, 0] > crowd.body_pos[1, 0, 0]
