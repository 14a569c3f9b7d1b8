"""The simulator reports every crash, and the planned paths cause none."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import CENTRE, CONFIG, put_block

from grasp_suck.actions import Action, Outcome, Primitive
from grasp_suck.cell.kinematics import DOWN, make_pose
from grasp_suck.errors import Refused
from grasp_suck.robot.sweep import NO_LOAD, Obstacles
from grasp_suck_sim.crashes import Crash
from grasp_suck_sim.objects.item import Finish
from grasp_suck_sim.simulation import Simulation

X, Y = CENTRE
SHORT = CONFIG.changed({"tools": {"bag_cup": {"length": 0.08}}})
CARTON = (0.08, 0.08, 0.26)


def world_with(size, tool="bag_cup", config=CONFIG, **more):
    simulation = Simulation(config)
    simulation.refill(0, count=0, tool=tool)
    put_block(simulation, size, **more)
    return simulation


def go(simulation, x, y, z, speed):
    length = simulation.arm.tool.tool.length
    simulation.arm.move_linear(make_pose(DOWN, (x, y, z + length)), speed)


@pytest.mark.parametrize(
    ("config", "x", "z", "speed", "cause"),
    [
        (CONFIG, X, 0.06, 0.1, None),  # Within its spring.
        (CONFIG, X, 0.02, 0.1, r"met \d+ N"),
        (CONFIG, X, 0.09, 0.5, "m/s"),
        (SHORT, X + 0.155, 0.01, 0.1, "the arm touched a bin"),
    ],
)
def test_what_counts_as_a_crash(config, x, z, speed, cause):
    simulation = world_with((0.1, 0.1, 0.1), config=config)
    go(simulation, x, Y, 0.33, 1)
    if cause is None:
        go(simulation, x, Y, z, speed)
    else:
        with pytest.raises(Crash, match=cause):
            go(simulation, x, Y, z, speed)
    assert len(simulation.world.crashes) == bool(cause)


def test_travel_is_not_skipped():
    simulation = world_with((0.1, 0.1, 0.39))
    go(simulation, X, Y + 0.4, 0.35, 1)
    with pytest.raises(Crash, match="met a matt block at"):
        go(simulation, X, Y - 0.15, 0.35, 1)


def test_a_load_that_hits_the_wall_is_a_crash():
    simulation = world_with(CARTON)
    for z, speed in ((0.33, 1), (0.25, 0.1)):
        go(simulation, X, Y, z, speed)
    simulation.arm.switch(True)
    go(simulation, X, Y, 0.33, 0.3)
    with pytest.raises(Crash, match="the load hit a bin"):
        go(simulation, X, Y + 0.6, 0.33, 1)


def pick_at(simulation, z):
    cell = simulation.cell()
    heightmap, point = cell.observe(), (X, Y, z)
    return cell, Action("bag_cup", Primitive.SUCK, heightmap.pixel(X, Y), point, point)


def test_a_tall_carton_is_carried_over_the_walls():
    simulation = world_with(CARTON)
    cell, action = pick_at(simulation, CARTON[2])
    assert cell.execute(action)[0] is Outcome.SUCCESS
    assert (len(simulation.world.placed), simulation.world.crashes) == (1, [])


def test_the_way_leads_over_an_item_that_is_higher_than_the_travel_height():
    simulation = world_with((0.06, 0.06, 0.03))
    put_block(simulation, (0.2, 0.04, 0.35), at=(X, Y + 0.15))
    cell, action = pick_at(simulation, 0.03)
    assert cell.execute(action)[0] is Outcome.SUCCESS and not simulation.world.crashes


def test_a_leaning_tool_rises_over_a_tall_post_only_if_it_could_reach_it():
    simulation, cup = world_with((0.06, 0.06, 0.03)), CONFIG.tools["bag_cup"]
    simulation.world.add_obstacle((0.04, 0.04, 0.38), (X + 0.08, Y, 0.19))
    obstacles = Obstacles.of(simulation.cell().observe())
    near, far = (np.array([X + x, Y]) for x in (-0.02, -0.45))
    heights = [
        obstacles.travel_height(at, at, cup, NO_LOAD, lean)
        for at, lean in ((near, 0), (near, 0.5), (far, 0.5))
    ]
    assert heights[1] > heights[0] + 0.02 and heights[2] < 0.2


@pytest.mark.parametrize(
    ("box", "who"),
    [
        ({"x": (0.7, 1.0), "y": (-0.06, -0.02), "z": (0, 0.3)}, "the load"),
        ({"x": (0.4, 0.45), "y": (-0.3, 0.3), "z": (1.1, 1.5)}, "the arm"),
    ],
)
def test_the_load_and_the_links_are_kept_out_of_keep_out_boxes(box, who):
    simulation = world_with(CARTON, config=CONFIG.changed({"motion": {"keep_out": [box]}}))
    cell, action = pick_at(simulation, CARTON[2])
    cell.motions.set_scene(cell.heightmap)
    with pytest.raises(Refused, match=f"{who} would enter"):
        cell.motions.check(action)


def test_an_action_into_what_was_seen_is_refused():
    cell, action = pick_at(world_with((0.16, 0.16, 0.1)), 0.1)
    outcome, detail = cell.execute(replace(action, target=(X, Y, 0.02)))
    assert outcome is Outcome.INVALID and "not seen to be free" in detail


@pytest.mark.parametrize("finish", list(Finish))
def test_each_surface_spoils_the_depth_in_its_own_way(finish):
    matt, spoilt = (
        world_with((0.15, 0.15, 0.06), finish=each).capture() for each in (Finish.MATT, finish)
    )
    top = np.s_[145:175, 145:175]
    depth, true = spoilt.depth[top], matt.depth[top]
    holes, error = (depth == 0).mean(), (depth - true)[depth > 0]
    if finish is Finish.DARK:
        assert holes > 0.4 and spoilt.color[top].max() < 40 and abs(error).max(initial=0) < 0.008
    elif finish is Finish.CLEAR:
        assert 0.1 < holes < 0.9 and error.min() > 0.05
    elif finish is Finish.SHINY:
        spikes = (matt.depth - spoilt.depth)[(spoilt.depth > 0) & (matt.depth > 0)]
        assert 0.008 < spikes.max() < 0.048
    else:
        assert holes == 0


def test_the_camera_gives_no_depth_within_its_least_range():
    depth = world_with((0.2, 0.2, 0.39)).capture().depth
    assert depth[depth > 0].min() > 0.275 and (depth == 0).mean() > 0.1


def test_the_dark_cell_has_its_goods_and_is_scored(command):
    result = json.loads(command("evaluate", "--cell", "dark", "--bins", 2, "--json"))
    assert (result["crashes"], result["false_empty"]) == (0, 0)
    assert result["cleared"] > 0.2 and result["operator_calls"] > 0
    simulation = Simulation(CONFIG.changed({"sim": {"hard_to_see": 4, "tall_share": 1}}))
    simulation.refill(0)
    assert sum(item.finish is not Finish.MATT for item in simulation.world.items) == 4
    assert 0.2 <= np.ptp(simulation.world.items[0].parts[0][:, 2]) <= 0.35
    assert "the cells are classic, dark" in command("evaluate", "--cell", "light", fails=True)
