import shutil

import numpy as np
import pytest
import trimesh

from robot_types import BOXY_URDF, robot_file
from tandem.errors import TandemError
from tandem.follow.training.request import recipe_from
from tandem.robots.appearance.models import pieces_of
from tandem.robots.robot_file import NAMES, read_robot

SIDES = (0.3, 0.2, 0.1)
SIZE = "{length: 0.3, width: 0.2, height: 0.1}"


def bounds(robot):
    points = np.vstack([piece.vertices for piece in pieces_of(robot)])
    return np.array([points.min(axis=0), points.max(axis=0)])


def urdf_of(mesh, scale=1, times=1):
    geometry = f'<geometry><mesh filename="{mesh}" scale="{scale} {scale} {scale}"/></geometry>'
    visuals = f"<visual>{geometry}</visual>" * times
    return f'<robot name="r"><link name="base">{visuals}</link></robot>'


def mjcf_of(mesh, times=1):
    geoms = '<geom type="mesh" mesh="body"/>' * times
    assets = f'<compiler meshdir="."/><asset><mesh file="{mesh}"/></asset>'
    return f"<mujoco>{assets}<worldbody>{geoms}</worldbody></mujoco>"


@pytest.mark.parametrize("name", NAMES)
def test_a_shipped_model_fills_its_size_and_stays_within_its_radius(name):
    robot = read_robot(name.upper())
    points = np.vstack([piece.vertices for piece in pieces_of(robot)])
    assert np.ptp(points, axis=0)[1:] == pytest.approx(robot.size.sides[1:], rel=0.02)
    assert np.hypot(*points[:, :2].T).max() <= 1.02 * robot.outer_radius
    assert points[:, 2].max() < robot.marker_height


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae", "glb", "ply"])
def test_a_mesh_stands_on_the_floor_and_gives_the_radius(tmp_path, suffix):
    trimesh.creation.box(SIDES).export(tmp_path / f"body.{suffix}")
    robot = read_robot(robot_file(tmp_path, size=SIZE, model=f"body.{suffix}"))
    assert bounds(robot) == pytest.approx(np.array([[-0.15, -0.1, 0], [0.15, 0.1, 0.1]]), abs=1e-6)
    assert robot.outer_radius == pytest.approx(np.hypot(0.15, 0.1), abs=1e-4)


def test_a_urdf_has_its_joints_colours_and_package_meshes(tmp_path):
    (tmp_path / "boxy.urdf").write_text(BOXY_URDF)
    robot = read_robot(robot_file(tmp_path, model="boxy.urdf"))
    assert bounds(robot) == pytest.approx(
        np.array([[-0.15, -0.12, 0], [0.15, 0.12, 0.25]]), abs=1e-3
    )
    assert {piece.colour for piece in pieces_of(robot)} >= {(1, 0, 0), (0, 0, 1)}
    for folder in "urdf", "meshes":
        (tmp_path / "pkg" / folder).mkdir(parents=True)
    trimesh.creation.box(1000 * np.array(SIDES)).export(tmp_path / "pkg/meshes/body.stl")
    (tmp_path / "pkg/urdf/r.urdf").write_text(urdf_of("package://renamed/meshes/body.stl", 0.001))
    robot = read_robot(robot_file(tmp_path, size=SIZE, model="pkg/urdf/r.urdf"))
    assert np.ptp(bounds(robot), axis=0) == pytest.approx(SIDES)


def test_an_mjcf_gives_what_mujoco_would_draw(tmp_path):
    trimesh.creation.box(SIDES).export(tmp_path / "body.stl")
    (tmp_path / "r.xml").write_text(
        '<mujoco><asset><mesh file="body.stl"/></asset><worldbody><geom type="plane" size="5 5 1"/>'
        '<body pos="0 0 0.05"><geom type="mesh" mesh="body"/><geom size="1" group="3"/></body>'
        "</worldbody></mujoco>"
    )
    robot = read_robot(robot_file(tmp_path, size=SIZE, model="r.xml"))
    assert np.ptp(bounds(robot), axis=0) == pytest.approx(SIDES, abs=1e-6)


@pytest.mark.parametrize("model", ["body.dae", "r.urdf"])
def test_a_collada_file_is_read_in_its_own_unit(tmp_path, model):
    halved = model == "r.urdf"
    text = trimesh.creation.box(np.divide(SIDES, 0.0254 / (1 + halved))).export(file_type="dae")
    inches = text.replace(b"</asset>", b'<unit name="inch" meter="0.0254"/></asset>', 1)
    (tmp_path / "body.dae").write_bytes(inches)
    (tmp_path / "r.urdf").write_text(urdf_of("body.dae", 0.5))
    robot = read_robot(robot_file(tmp_path, size=SIZE, model=model))
    assert np.ptp(bounds(robot), axis=0) == pytest.approx(SIDES, abs=1e-5)


@pytest.mark.parametrize("suffix", ["stl", "obj"])
def test_an_empty_mesh_among_good_shapes_is_named(tmp_path, suffix):
    (tmp_path / f"mast.{suffix}").write_text("version https://git-lfs.github.com/spec/v1\n")
    mast = f'<visual><geometry><mesh filename="mast.{suffix}"/></geometry></visual></link>'
    (tmp_path / "r.urdf").write_text(BOXY_URDF.replace("</link>", mast, 1))
    with pytest.raises(TandemError, match=f"mast.{suffix} has no triangles"):
        read_robot(robot_file(tmp_path, model="r.urdf"))


@pytest.mark.parametrize(("name", "describe"), [("r.urdf", urdf_of), ("r.xml", mjcf_of)])
@pytest.mark.parametrize(
    ("megabytes", "times", "cause"),
    [(900, 1, "900 MB.*simplify .*body.obj"), (1, 300, "300 MB"), (0, 1000, "uses 1,000 meshes")],
)
def test_too_much_mesh_is_refused_unread(tmp_path, name, describe, megabytes, times, cause):
    with (tmp_path / "body.obj").open("wb") as sparse:
        sparse.truncate(megabytes * 10**6)
    (tmp_path / name).write_text(describe("body.obj", times=times))
    with pytest.raises(TandemError, match=cause):
        read_robot(robot_file(tmp_path, model=name))


def test_a_small_file_that_shows_one_mesh_very_often_is_refused(tmp_path):
    scene = trimesh.Scene({"ball": trimesh.creation.icosphere(5)})
    for index in range(200):
        scene.graph.update(f"copy{index}", geometry="ball")
    scene.export(tmp_path / "balls.glb")
    with pytest.raises(TandemError, match="triangles, over the limit"):
        read_robot(robot_file(tmp_path, model="balls.glb"))


def test_a_fine_mesh_is_simplified_and_keeps_its_outline(tmp_path):
    trimesh.creation.icosphere(6, 0.5).apply_scale(SIDES).export(tmp_path / "ball.stl")
    robot = read_robot(robot_file(tmp_path, size=SIZE, model="ball.stl"))
    assert sum(len(piece.faces) for piece in pieces_of(robot)) <= 12_000
    assert np.ptp(bounds(robot), axis=0) == pytest.approx(SIDES, rel=0.003)


@pytest.mark.parametrize(
    ("sides", "advice", "mend"),
    [
        ((300, 200, 100), "millimetres", {"model_scale": 0.001}),
        (np.divide(SIDES, 0.0254), "inches", {"model_scale": 0.0254}),
        ((0.3, 0.1, 0.2), "turned", {"model_turn_deg": [90, 0, 0]}),
    ],
)
def test_a_wrong_unit_or_axis_is_told_with_a_mend_that_works(tmp_path, sides, advice, mend):
    trimesh.creation.box(sides).export(tmp_path / "body.stl")
    with pytest.raises(TandemError, match=advice) as refusal:
        read_robot(robot_file(tmp_path, size=SIZE, model="body.stl"))
    assert all(f"`{key}: {value}`" in str(refusal.value) for key, value in mend.items())
    robot = read_robot(robot_file(tmp_path, size=SIZE, model="body.stl", **mend))
    assert np.ptp(bounds(robot), axis=0) == pytest.approx(SIDES, abs=1e-6)


XACRO = '<robot xmlns:xacro="http://ros.org/wiki/xacro"><xacro:include filename="a"/></robot>'


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("r.urdf", urdf_of("package://p/gone.stl"), "needs the mesh package://p/gone.stl.*copy it"),
        ("r.urdf.xacro", XACRO, "run `xacro r.urdf.xacro > r-plain.urdf`"),
        ("r.urdf", XACRO, "is a xacro file"),
        ("r.urdf", '<robot name="r"><link name="a"/></robot>', "no visual shapes"),
        ("r.urdf", "<robot><link", "cannot read the model"),
        ("r.xml", "<sdf/>", "begins with <sdf>"),
        ("r.step", "", "no known kind"),
        ("r.stl", "not a mesh", "r.stl"),
    ],
)
def test_a_model_that_cannot_be_used_says_what_would_work(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(TandemError, match=f"boxy.yaml: .*{cause}"):
        read_robot(robot_file(tmp_path, model=name))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"size": "{length: 138, width: 178, height: 192}"},
            "size.length.*millimetres, write 0.138",
        ),
        ({"max_speed": 220}, "max_speed.*write 0.22"),
        ({"max_turn_rate": 162}, "degrees a second, write 2.83"),
        ({"camera": "{fov_deg: 1.085}"}, "62.2 if that is radians"),
        ({"drive": "ackermann"}, "'differential', 'omni' or 'walking'"),
        ({"model": "gone.urdf"}, "gone.urdf is missing"),
        ({"like": "turtlebot"}, "did you mean 'turtlebot"),
        ({"max_side_speed": 0.1}, "no effect with drive differential"),
    ],
)
def test_a_wrong_figure_is_named(tmp_path, changes, cause):
    with pytest.raises(TandemError, match=f"boxy.yaml: .*{cause}"):
        read_robot(robot_file(tmp_path, **changes))


def test_a_camera_that_cannot_see_the_leader_is_told_a_pitch_that_works(tmp_path):
    def recipe(pitch):
        camera = f"{{up: 1.2, fov_deg: 50, pitch_deg: {pitch}}}"
        changes = {
            "robot": str(robot_file(tmp_path, camera=camera)),
            "task": {"formation": {"gap": 1}},
        }
        return recipe_from(changes, "options")[0]

    with pytest.raises(TandemError, match=r"cannot see boxy 1 m away.*set its pitch_deg to 51"):
        recipe(0)
    assert recipe(51).task.camera.pitch_deg == 51


def test_like_takes_the_rest_from_a_shipped_type_and_stretches_its_model(tmp_path):
    (file := tmp_path / "robotino3.yaml").write_text(
        "like: robotino\nsize: {length: 0.45, width: 0.45}"
    )
    robot = read_robot(file)
    assert (robot.name, robot.drive, robot.driver, robot.outer_radius) == (
        "robotino3",
        "omni",
        "robotino",
        0.225,
    )
    assert np.ptp(bounds(robot), axis=0)[:2] == pytest.approx([0.45, 0.45])
    shutil.copy(file, tmp_path / "r.urdf")
    with pytest.raises(TandemError, match="is a model, not a robot file"):
        read_robot(tmp_path / "r.urdf")
