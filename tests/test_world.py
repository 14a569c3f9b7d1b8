"""The simulator's physics, against what the benchmark states."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support import CENTRE, CONFIG, DATA, needs_data, put_block

from grasp_suck.actions import Action, Outcome, Primitive
from grasp_suck.cell import kinematics
from grasp_suck.cell.kinematics import DOWN, make_pose, rotation
from grasp_suck_sim.objects.item import Material, Surface, mass_properties, plain
from grasp_suck_sim.objects.sets import object_set
from grasp_suck_sim.objects.shapes import cuboid, lathe
from grasp_suck_sim.seal import find_seal, holding_force
from grasp_suck_sim.simulation import Simulation

SMALL, BAG = CONFIG.tools["small_cup"], CONFIG.tools["bag_cup"]
SLAB = cuboid((0.2, 0.2, 0.02), (0, 0, -0.01))


def seals(cup, *objects, x=0.0, pose=None):
    placed = [
        (Surface.of_parts(parts, plain((0, 0, 0))), np.eye(4) if pose is None else pose)
        for parts in objects
    ]
    return find_seal(cup, make_pose(DOWN, (x, 0, 0)), placed) is not None


def test_seals_on_edges_holes_seams_and_steps():
    assert seals(SMALL, [SLAB], x=0.089) and not seals(SMALL, [SLAB], x=0.091)
    left, right = (cuboid((0.1, 0.1, 0.02), (side * 0.052, 0, -0.01)) for side in (-1, 1))
    assert not seals(SMALL, [left, right])  # A slot.
    assert not seals(
        SMALL, [left + (0.002, 0, 0)], [right - (0.002, 0, 0)], x=0.003
    )  # Two objects.
    ridge = cuboid((0.008, 0.1, 0.008))
    assert seals(BAG, [SLAB, ridge]) and not seals(SMALL, [SLAB, ridge])


@pytest.mark.parametrize(
    ("degrees", "small", "bag"), [(24, True, True), (28, True, False), (32, False, False)]
)
def test_seals_on_slopes(degrees, small, bag):
    pose = make_pose(rotation(1, math.radians(degrees)), (0, 0, 0))
    assert (seals(SMALL, [SLAB], pose=pose), seals(BAG, [SLAB], pose=pose)) == (small, bag)


@pytest.mark.parametrize(
    ("radius", "small", "bag"), [(0.015, False, False), (0.028, True, False), (0.045, True, True)]
)
def test_seals_on_cylinders(radius, small, bag):
    can = [lathe((radius, -0.1), (radius, 0.1), sides=96)]
    lying = make_pose(rotation(0, math.pi / 2), (0, 0, -radius))
    assert (seals(SMALL, can, pose=lying), seals(BAG, can, pose=lying)) == (small, bag)


def test_holding_forces():
    forces = [holding_force(cup, material) for cup in (SMALL, BAG) for material in Material]
    assert forces == pytest.approx([9.42, 0, 0, 15.71, 5.24, 0], abs=0.01)


def with_block(tool, mass, material=Material.SEALED, size=(0.16, 0.06, 0.03), config=CONFIG):
    simulation = Simulation(config)
    simulation.refill(0, count=0, tool=tool)
    put_block(simulation, size, mass, material)
    cell = simulation.cell()
    cell.observe()
    return simulation, cell


@pytest.mark.parametrize(
    ("tool", "mass", "material", "offset", "holds"),
    [
        ("small_cup", 0.6, "sealed", 0, True),
        ("small_cup", 0.85, "sealed", 0, False),  # 8.3 N at rest, but 10.9 N in the lift.
        ("small_cup", 0.2, "sealed", 0.025, True),
        ("small_cup", 0.2, "sealed", 0.05, False),  # Torque.
        ("small_cup", 0.05, "leaky", 0, False),
        ("bag_cup", 0.3, "leaky", 0, True),
        ("bag_cup", 0.5, "leaky", 0, False),
        ("bag_cup", 0.05, "porous", 0, False),
        ("gripper", 1.0, "porous", 0, True),
        ("gripper", 0.01, "porous", 0, True),
        ("gripper", 5.0, "sealed", 0, False),  # Friction holds 2 x 0.8 x 25 N.
        ("gripper", 0.1, "sealed", 0.12, False),  # Beside it.
    ],
)
def test_a_hold_obeys_its_limits_and_is_sensed_rightly(tool, mass, material, offset, holds):
    simulation, cell = with_block(tool, mass, Material(material))
    point = (CENTRE[0] + offset, CENTRE[1], 0.03)
    action = Action(tool, Primitive.SUCK, (0, 0), point, point)
    if tool == "gripper":
        action = replace(
            action, primitive=Primitive.GRASP, target=(*point[:2], 0.005), yaw=math.pi / 2
        )
    assert cell.execute(action)[0] is (Outcome.SUCCESS if holds else Outcome.FAILURE)
    assert len(simulation.world.placed) == holds


def test_a_push_moves_the_object():
    simulation, cell = with_block("small_cup", 0.2)
    start = (CENTRE[0], CENTRE[1] - 0.045, 0.01)
    assert (
        cell.execute(
            Action("small_cup", Primitive.PUSH, (0, 0), (*CENTRE, 0.03), start, stroke=(0, 0.06))
        )[0]
        is Outcome.PUSHED
    )
    assert simulation.world.snapshot()[0][0][1] - CENTRE[1] == pytest.approx(0.055, abs=0.01)


def test_a_seed_gives_the_same_bin_whatever_came_before():
    first, second = Simulation(CONFIG), Simulation(CONFIG)
    second.refill(6)
    other = second.capture()
    first.refill(5)
    second.refill(5)
    assert np.array_equal(first.capture().depth, second.capture().depth)
    assert not np.array_equal(first.capture().depth, other.depth) and len(first.world.bodies) == 10


def test_the_camera_is_as_noisy_as_stated():
    simulation = Simulation(CONFIG)
    frames = [
        simulation.camera.render(simulation.surfaces(), np.random.default_rng(seed))
        for seed in (0, 1)
    ]
    first, second = (frame.depth[130:190, 130:190] for frame in frames)
    assert np.std(first - second) / math.sqrt(2) == pytest.approx(
        0.001 * (first.mean() / 0.55) ** 2, rel=0.15
    )
    assert (frames[0].depth == 0).any()
    assert 10 <= math.degrees(math.acos(-frames[0].T_base_camera[2, 2])) <= 25
    assert np.linalg.norm(frames[0].T_base_camera - simulation.camera.true_pose) == pytest.approx(
        0.001
    )


def test_novel_has_families_that_train_lacks():
    rng = np.random.default_rng(0)
    train, novel = ([object_set(name)(rng) for _ in range(150)] for name in ("train", "novel"))
    assert len({item.family for item in novel} - {item.family for item in train}) >= 3
    assert all(0.01 <= item.mass <= 1 for item in train + novel)


def test_mass_properties_of_a_box():
    volume, centre, inertia = mass_properties([cuboid((1, 2, 3), (4, 0, 0))])
    assert (volume, *centre, *inertia) == pytest.approx((6, 4, 0, 0, 13 / 12, 10 / 12, 5 / 12))


def test_the_kinematics_match_a_recorded_pose_and_the_urdf():
    joints = np.radians((-21.69, 12.66, 4.93, -1.08, 72.37, -23.43))
    flange = kinematics.forward(joints)
    assert flange[:3, 3] == pytest.approx((0.91252, -0.36556, 0.93448), abs=1e-4)
    assert kinematics.inverse(flange, np.radians(CONFIG.motion.home)) == pytest.approx(joints)
    simulation = Simulation(CONFIG)
    simulation.arm.move_joints(joints, 1)
    link = simulation.world.bullet.getLinkState(simulation.arm.body, 5, computeForwardKinematics=1)
    assert link[4] == pytest.approx(flange[:3, 3], abs=1e-5)


@needs_data
def test_the_ycb_objects_load_with_their_masses_and_materials():
    rng = np.random.default_rng(0)
    items = {item.family: item for item in (object_set(str(DATA / "ycb"))(rng) for _ in range(400))}
    assert len(items) == 49 and items["026_sponge"].material is Material.POROUS
    assert items["025_mug"].mass == 0.118 and len(items["025_mug"].parts) > 3
    assert items["003_cracker_box"].surface.texture.std() > 20
