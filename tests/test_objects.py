"""Folders of objects, as CAD programs export them and people describe them."""

import shutil

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull
from support import CONFIG, DATA, needs_data

from grasp_suck.errors import InputError
from grasp_suck_sim.objects.convex import convex_parts
from grasp_suck_sim.objects.folder import ObjectFolder
from grasp_suck_sim.objects.item import FRICTION
from grasp_suck_sim.objects.meshes import read_mesh
from grasp_suck_sim.world import World

CASES = DATA / "cases" / "objects"
BLOCK = (0.08, 0.05, 0.03)


def load(folder, listing=None):
    if listing is not None:
        (folder / "materials.yaml").write_text(listing)
    objects, rng = ObjectFolder(folder), np.random.default_rng(0)
    return {item.family: item for item in (objects.draw(rng) for _ in range(30))}


def case(name, tmp_path):
    (folder := tmp_path / name).mkdir()
    for path in (CASES / name).iterdir():
        shutil.copyfile(path, folder / path.name)
    return folder


def extents(item):
    """Of what collides, which must be where it is seen."""
    solid, seen = np.vstack(item.parts), item.surface.triangles.reshape(-1, 3)
    assert solid.min(0) == pytest.approx(seen.min(0), abs=3e-4)
    assert solid.max(0) == pytest.approx(seen.max(0), abs=3e-4)
    return np.ptp(solid, axis=0)


def touched(parts, points):
    planes = [ConvexHull(part).equations for part in parts]
    return np.any([(points @ each[:, :3].T + each[:, 3]).max(1) < 0 for each in planes], 0)


def bore(item):
    """The radius that is free around the z axis."""
    x, y, z = np.mgrid[-0.015:0.015:61j, -0.015:0.015:61j, -0.015:0.015:31j].reshape(3, -1)
    return np.hypot(x, y)[touched(item.parts, np.stack([x, y, z], 1))].min()


def urdf(visual, collision, more=""):
    shapes = [
        f"<{tag}><geometry><mesh {mesh}/></geometry></{tag}>"
        for tag, mesh in (("visual", visual), ("collision", collision))
    ]
    return f'<robot name="p"><link name="a">{more}{"".join(shapes)}</link></robot>'


def collada(size, meter, up):
    text = trimesh.creation.box(size).export(file_type="dae").decode()
    asset = f'<asset><unit meter="{meter}" name="unit"/><up_axis>{up}</up_axis></asset>'
    return text[: text.index("<asset>")] + asset + text[text.index("</asset>") + 8 :]


@pytest.fixture
def blocks(tmp_path):
    (tmp_path / "kit").mkdir()
    for name in ("one", "kit/two", "kit/4711"):
        trimesh.creation.box((8, 5, 3)).export(tmp_path / f"{name}.stl")
    return tmp_path


def test_object_folders_as_they_are_published(tmp_path):
    trimesh.creation.box((60, 40, 20)).export(tmp_path / "millimetres.stl")
    trimesh.creation.annulus(0.03, 0.04, 0.02).export(tmp_path / "ring.obj")
    (tmp_path / "materials.yaml").write_bytes("\ufeff# Matériaux\r\nring: Porous\r\n".encode())
    items = load(tmp_path)
    assert extents(items["millimetres"]) == pytest.approx((0.06, 0.04, 0.02))
    assert (items["ring"].material, items["millimetres"].material) == ("porous", "sealed")
    assert len(items["ring"].parts) > 3

    (tmp_path / "pkg/urdf").mkdir(parents=True)
    (tmp_path / "millimetres.stl").rename(tmp_path / "pkg/part.stl")
    (tmp_path / "pkg/urdf/part.urdf").write_text(
        '<robot name="p"><link name="a"><inertial><mass value="0.2"/></inertial>'
        "<collision><geometry>"
        '<mesh filename="package://pkg/part.stl" scale="0.001 0.001 0.002"/>'
        "</geometry></collision></link></robot>"
    )
    with pytest.raises(InputError, match="no object is called 'ring'"):
        ObjectFolder(tmp_path)
    item = load(tmp_path / "pkg")["part"]
    assert (item.mass, extents(item)[2]) == pytest.approx((0.2, 0.04))


@needs_data
@pytest.mark.parametrize("name", ["dae_visual", "dae_bare", "urdf_far_origin"])
def test_the_cases_blocks_load_about_their_middle_and_fill_a_bin(name):
    item = load(CASES / name)["part"]
    assert extents(item) == pytest.approx(BLOCK)
    assert np.vstack(item.parts).max(0) == pytest.approx(np.divide(BLOCK, 2))
    world, rng = World(CONFIG), np.random.default_rng(0)
    world.reset(rng)
    world.drop([item] * 10, rng)
    assert len(world.bodies) == 10


@needs_data
@pytest.mark.parametrize(
    ("name", "width", "hole", "grams"),
    [("nut_m10", 0.019, 0.005, 10.65), ("washer_m12", 0.024, 0.0065, 6.23)],
)
def test_small_parts_load_once_their_unit_is_stated(name, width, hole, grams, tmp_path):
    folder = case(name, tmp_path)
    with pytest.raises(InputError, match=f"{name}.stl .* no clear unit.*materials.yaml.*unit: mm"):
        load(folder)
    item = load(folder, f"{name}: {{unit: mm, density: 7850}}")[name]
    assert (extents(item)[0], 1000 * item.mass) == pytest.approx((width, grams), rel=0.002)
    assert 0.85 * hole < bore(item) < 1.1 * hole


@needs_data
def test_the_flange_keeps_its_bore_and_weight_with_its_urdf_and_without(tmp_path):
    folder = case("steel_flange", tmp_path)
    items = [load(folder)["flange"], load(folder, "unit: mm")["flange"]]
    (folder / "flange.urdf").unlink()
    for item in (*items, load(folder, "density: 7850")["flange"]):
        assert item.mass == pytest.approx(0.246, abs=5e-4) and 0.0085 < bore(item) < 0.011
        assert extents(item) == pytest.approx((0.064, 0.064, 0.022), abs=1e-4)
        assert np.vstack(item.parts)[:, 2].min() < -0.005  # Its origin, on a face, is no centre.


@needs_data
def test_two_are_porous():
    materials = {name: item.material for name, item in load(CASES / "two_are_porous").items()}
    assert materials == {"red": "porous", "blue": "porous", "green": "sealed", "yellow": "sealed"}


@needs_data
def test_a_collision_mesh_in_convex_groups_keeps_them():
    folder = DATA / "ycb" / "025_mug"
    (item,) = load(folder).values()
    sizes = [np.ptp(mesh.triangles, axis=(0, 1)) for mesh in read_mesh(folder / "collision.obj")]
    assert np.array([np.ptp(part, axis=0) for part in item.parts]) == pytest.approx(np.array(sizes))


@pytest.mark.parametrize("turn", [(0, 0, 0), (0.3, 0.5, 0.7)])
@pytest.mark.parametrize(
    ("profile", "solid", "hollow"),
    [
        ([(10, 0), (12, 0), (12, 150), (10, 150), (10, 0)], (11, 75), (7, 75)),
        ([(0, 0), (30, 0), (30, 60), (28, 60), (28, 2), (0, 2)], (15, 1), (20, 30)),
        ([(0, 0), (30, 0), (80, 50), (78, 50), (29, 2), (0, 2)], (54.5, 25), (30, 35)),
    ],
    ids=["tube", "cup", "bowl"],
)
def test_convex_parts_cover_the_solid_and_leave_its_hollow(profile, solid, hollow, turn):
    pose = trimesh.transformations.compose_matrix(angles=turn, translate=(3, -2, 1))
    mesh = trimesh.creation.revolve(np.divide(profile, 1000), sections=48).apply_transform(pose)
    parts, around = convex_parts(mesh.triangles), np.arange(0.1, 6.2, 0.3)

    def ring(radius, z):
        points = np.stack([radius * np.cos(around), radius * np.sin(around), z + 0 * around], 1)
        return trimesh.transform_points(points / 1000, pose)

    assert touched(parts, ring(*solid)).mean() > 0.9 and not touched(parts, ring(*hollow)).any()


def test_a_collision_mesh_with_a_group_for_each_face_is_one_solid(tmp_path):
    ring = trimesh.creation.annulus(0.01, 0.02, 0.01)
    lines = [f"v {x} {y} {z}" for x, y, z in ring.vertices]
    outward = np.sign((ring.face_normals * ring.triangles_center).sum(1))
    kinds = 2 * ring.face_normals[:, 2].round() + outward
    for kind in np.unique(kinds):
        lines += [f"o face{kind}", *(f"f {a} {b} {c}" for a, b, c in ring.faces[kinds == kind] + 1)]
    (tmp_path / "ring.obj").write_text("\n".join(lines))
    (tmp_path / "ring.urdf").write_text(urdf(*['filename="ring.obj"'] * 2))
    item = load(tmp_path)["ring"]
    assert bore(item) > 0.0085 and item.mass == pytest.approx(500 * ring.volume)


@pytest.mark.parametrize(
    ("size", "meter", "up"),
    [((80, 50, 30), 0.001, "Z_UP"), ((8, 3, 5), 0.01, "Y_UP"), ((0.03, 0.08, 0.05), 1, "X_UP")],
)
def test_collada_has_its_own_unit_and_up_axis(size, meter, up, tmp_path):
    (tmp_path / "part.dae").write_text(collada(size, meter, up))
    assert extents(load(tmp_path, "unit: inch")["part"]) == pytest.approx(BLOCK)
    # A URDF may have been checked in a viewer that applies the axis, or in one that does not.
    for solid in (BLOCK, np.multiply(size, meter)):
        trimesh.creation.box(solid).export(tmp_path / "part.stl")
        for names in (("part.dae", "part.stl"), ("part.stl", "part.dae")):
            (tmp_path / "part.urdf").write_text(urdf(*(f'filename="{name}"' for name in names)))
            assert extents(load(tmp_path)["part"]) == pytest.approx(solid)


def test_a_urdf_far_from_its_mesh_and_without_a_scale(tmp_path):
    trimesh.creation.box(bounds=[(260, -225, 0), (340, -175, 30)]).export(tmp_path / "part.stl")

    def part(origin, mass=0.1, listing="unit: mm"):
        more = f'<inertial>{origin}<mass value="{mass}"/></inertial>'
        more += '<contact><lateral_friction value="0.3"/></contact>'
        (tmp_path / "part.urdf").write_text(urdf(*['filename="part.stl"'] * 2, more))
        return load(tmp_path, listing)["part"]

    assert np.vstack(part('<origin xyz="0 0 0"/>').parts)[:, 0].max() == pytest.approx(0.04)
    item = part('<origin xyz="0.33 -0.2 0.015"/>')
    assert (np.vstack(item.parts)[:, 0].max(), item.friction) == pytest.approx((0.01, 0.3))
    item = part("", listing="{unit: mm, density: 1000, friction: 0.9}")
    assert (item.mass, item.friction) == pytest.approx((0.12, 0.9))
    with pytest.raises(InputError, match=r"part.urdf: its centre of mass, \[300.0.* outside"):
        part('<origin xyz="300 -200 15"/>')
    with pytest.raises(InputError, match="part.urdf: .*grams"):
        part("", mass=100)
    with pytest.raises(InputError, match="part.urdf is 80 m long.*unit: mm"):
        part("", listing="")


@pytest.mark.parametrize(
    "listing",
    [
        "unit: cm",
        "Units: Centimeters",
        "default: {unit: cm}",
        "'*': {unit: 0.01}",
        "kit: {unit: cm}",
    ],
)
def test_a_unit_for_many_objects(blocks, listing):
    (blocks / "one.stl").unlink()
    assert [extents(item) for item in load(blocks, listing).values()] == [pytest.approx(BLOCK)] * 2


def test_the_entry_for_fewer_objects_wins(blocks):
    items = load(
        blocks,
        "two: {material: Porous, surface: dark, mass: 200 g, density: 7850, friction: '0,4'}\n"
        "4711: leaky, clear\nkit: {density: 2.7 g/cm³, surface: shiny}\nunit: cm\nmass: 0.5\n",
    )
    found = {
        name: (i.material, i.finish, round(i.mass, 4), i.friction) for name, i in items.items()
    }
    assert found == {
        "one": ("sealed", "matt", 0.5, FRICTION),
        "two": ("porous", "dark", 0.2, 0.4),
        "4711": ("leaky", "clear", 0.324, FRICTION),
    }
    (blocks / "kit/materials.yaml").write_text("unit: mm\ntwo: shiny")
    items = load(blocks, "unit: cm")
    assert [extents(items[name])[0] for name in ("one", "two")] == pytest.approx([0.08, 0.008])
    assert items["two"].finish == "shiny"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("one: {mass: 246}", "one: mass is '246', which looks like grams"),
        ("one: {mass: 20}", "one.stl: a mass of 20 kg .*grams"),
        ("one: {mass: 3 mm}", "one: mass is '3 mm'; use a number, in kg or g"),
        ("one: {mass: .nan}", "one: mass is 'nan'"),
        ("one: {mass: -1}", "one: mass is '-1'"),
        ("density: 7.85", "density is '7.85', which looks like g/cm3"),
        ("density: 7,850", "density is '7,850', which can be read two ways"),
        ("friction: 40", "friction is '40'; it must be .* up to 2"),
        ("one: {unit: furlong}", "one: unit is 'furlong'; use m, cm, mm or inch"),
        ("one: {unit: m}", "one.stl is 8 m long"),
        ("one: {colour: red}", "one: unknown key 'colour'"),
        ("one: {surface: porous}", "one: surface is 'porous'; use matt"),
        ("one: porous sealed", "one is 'sealed'; use one of"),
        ("one: steel", "one is 'steel'; use one of sealed"),
        ("desnity: 7850", "no object is called 'desnity'"),
    ],
)
def test_a_wrong_line_is_refused_by_name(blocks, line, message):
    with pytest.raises(InputError, match=message):
        load(blocks, f"unit: cm\n{line}")


def test_files_from_windows(tmp_path):
    box = trimesh.creation.box(BLOCK)
    lines = [f"v {x} {y} {z}" for x, y, z in box.vertices]
    lines += [f"f {a} {b} {c}" for a, b, c in box.faces + 1]
    (tmp_path / "Part.OBJ").write_text("\r\n".join(lines), "utf-8-sig")
    (tmp_path / "part.urdf").write_text(urdf(*[r'filename=".\part.obj"'] * 2), "utf-16")
    item = load(tmp_path, "unit:\npart: {mass: , surface: Matte}")["part"]
    assert (*extents(item), item.mass) == pytest.approx((*BLOCK, 0.06))
