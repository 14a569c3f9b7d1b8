import math

import numpy as np
import pytest
import timm
import torch
from support import CENTRE, CONFIG, SPACE, an_attempt, blocks, from_height, overhead_frame

from grasp_suck.actions import Outcome, Primitive, Situation
from grasp_suck.api import Picker
from grasp_suck.learning.baselines import HeuristicAgent
from grasp_suck.learning.choice import choose, q_value
from grasp_suck.learning.geometry.survey import Survey, feature_names
from grasp_suck.learning.models import load_model
from grasp_suck.learning.planning import plan_tools, seconds_lost
from grasp_suck.learning.policy import Policy, action_values
from grasp_suck.learning.samples import Sample, judge_samples
from grasp_suck.learning.trunk import IMAGENET, Trunk
from grasp_suck_sim.simulation import Simulation

GRIPPER = CONFIG.only_tools(["gripper"])


@pytest.mark.parametrize("degrees", [0, 22.5, 45, 80, 90, 135, 160])
def test_a_rotated_scene_gives_a_rotated_grasp(shipped, degrees):
    bar = blocks((0, 0, 0.16, 0.03, 0.03, math.radians(degrees)))
    action = Policy(shipped, GRIPPER).act(Situation(bar, "gripper"))
    assert action.primitive is Primitive.GRASP
    assert abs((math.degrees(action.yaw) - degrees) % 180 - 90) <= 15
    assert math.dist(action.position[:2], CENTRE) < 0.04


def test_the_fingers_stop_above_their_neighbours():
    sides = [(0, y, 0.15, 0.07, 0.025, 0) for y in (-0.06, 0.06)]
    heightmap = blocks((0, 0, 0.1, 0.03, 0.05, 0), *sides)
    survey = Survey(Situation(heightmap), GRIPPER)
    action = survey.action(
        "gripper", survey.at("gripper", heightmap.pixel(*CENTRE), math.pi / 2, True), 0
    )
    assert 0.025 < action.target[2] < 0.03


@pytest.mark.parametrize(("slope", "lean"), [(0, 0), (20, 20), (42, 30)])
def test_a_cup_leans_with_the_surface_up_to_its_limit(slope, lean):
    plate = blocks((0, 0, 0.1, 0.1, 1, 0)).height
    ramp = 0.06 + math.tan(math.radians(slope)) * SPACE.resolution * (
        np.arange(SPACE.shape[1]) - 62
    )
    action = HeuristicAgent(
        CONFIG.only_tools(["bag_cup"]).changed({"policy": {"max_pushes": 0}})
    ).act(Situation(from_height(plate * ramp)))
    assert action.axis == pytest.approx(
        (-math.sin(math.radians(lean)), 0, math.cos(math.radians(lean))), abs=0.02
    )


def test_the_masks_agree_with_the_safety_check_and_stay_on_objects():
    simulation, rng = Simulation(CONFIG), np.random.default_rng(0)
    for seed, tool in enumerate(CONFIG.tools):
        simulation.refill(seed, count=14)
        survey = Survey(Situation(simulation.cell().observe(), tool), CONFIG)
        for head, options in survey.options().items():
            assert survey.situation.heightmap.objects[options.rows, options.columns].all()
            drawn = [survey.action(head, options, i) for i in rng.integers(len(options), size=300)]
            assert np.mean([survey.admits(action) for action in drawn]) > 0.85, head


def test_a_cup_does_not_reach_into_a_gap_that_is_too_narrow():
    walls = [(x, 0, 0.05, 0.2, 0.1, 0) for x in (-0.04, 0.04)]
    heightmap = blocks((0, 0, 0.03, 0.1, 0.02, 0), *walls)
    survey, pixel = Survey(Situation(heightmap), CONFIG), heightmap.pixel(*CENTRE)
    assert not len(survey.at("bag_cup", pixel, 0, True))


def test_what_the_gripper_cannot_reach_is_pushed_out_of_its_corner():
    cornered = blocks((0.146, 0.146, 0.08, 0.08, 0.03, 0))
    action = HeuristicAgent(GRIPPER).act(Situation(cornered, "gripper"))
    assert action.primitive is Primitive.PUSH and sum(action.stroke) < -0.02
    assert HeuristicAgent(GRIPPER).act(Situation(cornered, "gripper", pushes=3)) is None


def test_a_miss_is_not_repeated_until_the_spot_changes():
    two = blocks((-0.08, 0, 0.1, 0.1, 0.02, 0), (0.08, 0, 0.1, 0.1, 0.02, 0))
    agent, situation = HeuristicAgent(CONFIG.only_tools(["bag_cup"])), Situation(two, "bag_cup")
    first = agent.act(situation)
    assert (
        math.dist(agent.act(situation.after(first, Outcome.FAILURE, two)).position, first.position)
        > 0.1
    )
    assert not situation.after(first, Outcome.FAILURE, blocks()).setbacks


def test_a_miss_follows_its_object_until_something_is_picked():
    other = (-0.1, 0.1, 0.08, 0.03, 0.07, 0)
    here, there = (blocks((x, 0, 0.05, 0.05, 0.03, 0), other) for x in (0, 0.08))
    action = an_attempt().action
    situation = Situation(here).after(action, Outcome.FAILURE, there)
    (setback,) = situation.setbacks
    assert setback.moved and there.point(*setback.pixel, 0)[0] > CENTRE[0] + 0.055
    features = Survey(situation, CONFIG).at("bag_cup", setback.pixel, 0, False).features[0]
    assert features[feature_names("cup").index("failed_elsewhere")] == 1
    assert not situation.after(action, Outcome.SUCCESS, blocks(other)).setbacks


def test_a_body_is_given_up_after_a_few_misses_slivers_and_all(shipped):
    crate = blocks((0, 0, 0.16, 0.12, 0.08, 0), (0, 0.063, 0.04, 0.006, 0.03, 0))
    policy, situation, tried = Policy(shipped, CONFIG), Situation(crate, "bag_cup"), []
    while action := policy.act(situation):
        tried.append(action)
        situation = situation.after(action, Outcome.FAILURE, crate)
        assert len(tried) < 6
    assert tried and all(action.position[2] > 0.07 for action in tried)


def test_a_bar_along_a_wall_is_pushed_clear_rather_than_change_tool():
    def first_move(y, mounted):
        bar = blocks((0, y, 0.13, 0.036, 0.03, 0))
        survey = Survey(Situation(bar, mounted), CONFIG)
        values = HeuristicAgent(CONFIG).values(survey)
        for head, chance in (("small_cup", 0.85), ("bag_cup", 0.1), ("gripper", 0.99 * (y == 0))):
            if head in values:
                values[head].probability[:] = chance
                values[head].q[:] = q_value(chance, 3)
        return choose(survey, values, CONFIG)

    push = first_move(0.168, "gripper")
    assert (push.tool, push.primitive) == ("gripper", Primitive.PUSH) and push.stroke[1] < -0.01
    assert first_move(0.168, "small_cup").primitive is Primitive.SUCK
    assert first_move(0, "gripper").primitive is Primitive.GRASP


def test_a_tool_is_changed_only_when_that_saves_time():
    def plan(chances, tool_change=6):
        times = CONFIG.times.model_copy(update={"tool_change": tool_change})
        chances = np.array(chances)
        tool, bodies = plan_tools(
            seconds_lost(chances, times), chances.max(0), np.ones(len(chances[0])), 0, times
        )
        return tool, bodies.tolist()

    assert plan([[0.9], [0.95]]) == (0, [True])
    assert plan([[0.4], [0.95]]) == plan([[0.9], [0.95]], tool_change=0) == (1, [True])
    assert plan([[0.88] * 10, [0.95] * 10])[0] == 1
    assert plan([[0.9, 0.1], [0.2, 0.99]]) == (0, [True, False])  # Finish with this tool first.
    assert plan([[0.75, 0.1], [0.1, 0.99]])[0] == 0  # A risk that spares it a second visit,
    assert plan([[0.75, 0.1, 0.4], [0.1, 0.99, 0.1]])[0] == 1  # unless one is due anyway.


def test_the_trunk_is_the_start_of_densenet():
    torch.manual_seed(0)
    trunk, images = Trunk(), torch.randn(2, 4, 40, 40)
    trunk.load_imagenet()
    full = timm.create_model(IMAGENET, pretrained=True, in_chans=4).features.eval()
    assert torch.allclose(trunk(images), full.transition1.norm(full[:4](images)), atol=1e-4)


def test_a_training_crop_is_valued_as_the_whole_map_is(shipped):
    simulation = Simulation(CONFIG)
    simulation.refill(1)
    survey = Survey(Situation(simulation.cell().observe(), "gripper"), CONFIG)
    for head, own in action_values(shipped, survey).items():
        some = np.linspace(0, len(own.q) - 1, 30).astype(int)
        from_crops = judge_samples(
            shipped, [Sample.of(survey, head, own.options, i) for i in some]
        ).q
        assert np.median(abs(from_crops.detach().cpu().numpy() - own.q[some])) < 0.4


def test_adding_a_tool_keeps_what_is_known_of_the_others(shipped):
    cup = {"kind": "cup", "length": 0.6, "shaft_radius": 0.008, "diameter": 0.03, "pressure": 50e3,
           "conforms": 0.004, "max_tilt": 30, "hold_threshold": 500}  # fmt: skip
    config = CONFIG.changed({"tools": {"middle_cup": cup}})
    situation = Situation(blocks((0, 0, 0.1, 0.06, 0.03, 0)))
    before = action_values(shipped, Survey(situation, CONFIG))
    after = action_values(load_model(None, config), Survey(situation, config))
    assert all(np.array_equal(own.q, after[head].q) for head, own in before.items())
    assert after["middle_cup"].probability.max() > 0.5


def test_the_python_interface_picks_and_remembers_a_miss():
    picker = Picker()
    first = picker.pick(overhead_frame(), mounted="bag_cup")
    assert first.position[2] == pytest.approx(0.03, abs=0.001) and picker.picture().ndim == 3
    picker.report(Outcome.FAILURE)
    second = picker.pick(overhead_frame())
    assert (second.head, second.probability) != (first.head, first.probability)
    assert picker.pick(overhead_frame(0)) is None
