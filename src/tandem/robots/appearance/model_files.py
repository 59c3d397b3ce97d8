"""Reading the visible shapes of a URDF, an MJCF or a mesh file."""

import collections
import io
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np

from tandem.errors import TandemError
from tandem.robots.appearance.meshes import Piece, ball, block, by_colour, cylinder
from tandem.util import files

if TYPE_CHECKING:
    import trimesh

MAX_XML_BYTES = 10_000_000
MAX_MESH_BYTES = 200_000_000
MAX_MESH_USES = 500
MAX_FACES = 4_000_000
"""These three are for a whole model, in which a mesh counts each time that it is used."""
SIMPLIFIED_FACES = 12_000
"""A finer model is simplified. A follower sees it some 50 pixels wide."""
MAX_SEPARATE_PIECES = 150
"""With more, the pieces of each colour are joined."""
MESHES = (".stl", ".obj", ".dae", ".glb", ".gltf", ".ply")
SUFFIXES = (".urdf", ".xml", ".mjcf", ".xacro", *MESHES)
_FIRST_HIDDEN_GROUP = 3
"""MuJoCo draws no geom of this group or a later one."""
_SHADE_STEP = 43
"""Grey levels in each of the six shades that a texture is sorted into."""


def read_model(path: Path) -> list[Piece]:
    if not path.is_file():
        raise TandemError(
            f"the model {path} is missing; give its path from the robot file's folder"
        )
    if path.suffix.lower() not in SUFFIXES:
        raise TandemError(f"the model {path} is of no known kind; use {', '.join(SUFFIXES)}")
    try:
        pieces = list(_mesh(path) if path.suffix.lower() in MESHES else _description(path))
    except TandemError:
        raise
    except Exception as error:  # each library has its own, for each way that a file can be wrong
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise TandemError(
            f"cannot read the model {path} ({cause}); give a URDF, an MJCF or a mesh "
            f"({', '.join(MESHES)}) that opens in its own viewer"
        ) from error
    pieces = [one for one in pieces if len(one.faces) > 1 and np.isfinite(one.vertices).all()]
    if not pieces:
        raise TandemError(f"the model {path} has no visual shapes; add some, or leave `model` out")
    return _simplified(pieces)


def _description(path: Path) -> Iterator[Piece]:
    text = re.sub(rb"\$\(optenv \w+ ([^)]*)\)", rb"\1", files.read_bytes(path, MAX_XML_BYTES))
    # Makers' URDFs have traces of xacro that do no harm: defaults, and arguments in names.
    macros = rb"<xacro:(?!arg\b|property\b)|\b(xyz|rpy|size|radius|length|filename)=.[^\"']*\$\{"
    if re.search(macros, re.sub(rb"<!--.*?-->", b"", text, flags=re.DOTALL)):
        plain = path.name.partition(".")[0] + "-plain.urdf"
        raise TandemError(
            f"the model {path} is a xacro file; run `xacro {path.name} > {plain}`, and give that"
        )
    root = ElementTree.fromstring(text.strip())
    if root.tag not in ("robot", "mujoco"):
        raise TandemError(
            f"the model {path} begins with <{root.tag}>; give a URDF (<robot>), an MJCF (<mujoco>) "
            "or a mesh"
        )
    return _urdf(path, root) if root.tag == "robot" else _mjcf(path)


def _urdf(path: Path, robot: ElementTree.Element) -> Iterator[Piece]:
    import yourdfpy

    elements = robot.findall("link/visual/geometry/mesh")
    meshes = [_mesh_file(element.get("filename", ""), path) for element in elements]
    _check_files(path, meshes)
    # yourdfpy passes over a mesh that is empty, and over a COLLADA file's unit.
    scenes = {mesh: _load_mesh(mesh) for mesh in dict.fromkeys(meshes)}
    _check_faces(path, sum(_count_faces(scenes[mesh]) for mesh in meshes))
    for element, mesh in zip(elements, meshes, strict=True):
        element.set("filename", str(mesh))
        if (unit := _unit_of(scenes[mesh], mesh)) != 1:
            scale = element.get("scale", "").replace(",", " ").split() or ["1"]
            element.set("scale", " ".join(str(float(factor) * unit) for factor in scale))
    logging.getLogger("yourdfpy").setLevel(logging.CRITICAL)
    text = io.BytesIO(ElementTree.tostring(robot))
    return _pieces(yourdfpy.URDF.load(text, filename_handler=lambda fname: fname).scene)


def _mesh_file(name: str, urdf: Path) -> Path:
    """A package is looked for round the URDF, and then among those that ROS has installed."""
    parts = Path(re.sub(r"^\w+://|\$\(find |\)(?=/)", "", name.replace("\\", "/"))).parts
    installed = [Path(p, "share") for p in os.environ.get("AMENT_PREFIX_PATH", "").split(":") if p]
    for first in range(len(parts)):
        for folder in *urdf.parents[:4], *installed:
            if (found := folder.joinpath(*parts[first:])).is_file():
                return found
    raise TandemError(
        f"the model {urdf} needs the mesh {name}, which is missing; copy it to "
        f"{urdf.parent / parts[-1]}, or source the workspace that has its package"
    )


def _check_files(model: Path, meshes: Sequence[Path]) -> None:
    """Refuse too much before any of it is read. `meshes` has a file each time that it is used."""
    if len(meshes) > MAX_MESH_USES:
        raise TandemError(
            f"the model {model} uses {len(meshes):,} meshes, over the limit of {MAX_MESH_USES}; "
            "leave its small parts out"
        )
    sizes = collections.Counter[Path]()
    for mesh in meshes:
        sizes[mesh] += mesh.stat().st_size
    if sizes.total() > MAX_MESH_BYTES:
        raise TandemError(
            f"the model {model} has {sizes.total() / 1e6:,.0f} MB of meshes, over the limit of "
            f"{MAX_MESH_BYTES / 1e6:g} MB; simplify {sizes.most_common(1)[0][0]}"
        )


def _check_faces(model: Path, faces: int) -> None:
    if faces > MAX_FACES:
        raise TandemError(
            f"the model {model} has {faces:,} triangles, over the limit of {MAX_FACES:,}; "
            "simplify its meshes"
        )


def _mesh(path: Path) -> Iterator[Piece]:
    _check_files(path, [path])
    scene = _load_mesh(path)
    _check_faces(path, _count_faces(scene))
    unit = _unit_of(scene, path)
    return (piece._replace(vertices=piece.vertices * unit) for piece in _pieces(scene))


def _load_mesh(path: Path) -> "trimesh.Scene":
    import trimesh

    scene = trimesh.load_scene(path)
    if not _count_faces(scene):
        raise TandemError(
            f"the mesh {path} has no triangles that can be read; export it again, or fetch it "
            "with `git lfs pull` if it is only a pointer"
        )
    return scene


def _count_faces(scene: "trimesh.Scene") -> int:
    """A file can show one mesh many times."""
    uses = scene.graph.geometry_nodes
    meshes = scene.geometry.items()
    return sum(len(getattr(mesh, "faces", ())) * len(uses.get(name, ())) for name, mesh in meshes)


def _unit_of(scene: "trimesh.Scene", path: Path) -> float:
    """Metres in one unit of a mesh file. Only COLLADA states that, in its <unit>."""
    from trimesh.units import unit_conversion

    if path.suffix.lower() != ".dae":
        return 1.0
    return unit_conversion(scene.units or "meters", "meters")


def _pieces(scene: "trimesh.Scene") -> Iterator[Piece]:
    """A mesh of many colours, or with a texture, becomes a piece for each shade of grey."""
    import trimesh

    for mesh in scene.dump():
        if not isinstance(mesh, trimesh.Trimesh):
            continue
        visual: Any = mesh.visual
        if visual.kind != "texture":
            colours = visual.face_colors
        elif visual.uv is not None and (own := visual.material.to_color(visual.uv)) is not None:
            colours = np.broadcast_to(own, (len(mesh.vertices), own.shape[-1]))[mesh.faces[:, 0]]
        else:
            colours = np.tile(visual.material.main_color, (len(mesh.faces), 1))
        shades = colours[:, :3].mean(axis=1) // _SHADE_STEP
        for shade in np.unique(shades):
            part = trimesh.Trimesh(mesh.vertices, mesh.faces[shades == shade])
            colour = (colours[shades == shade, :3].mean(axis=0) / 255).round(2)
            yield Piece(
                np.array(part.vertices), part.faces.astype(np.int32), tuple(colour.tolist())
            )


def _mjcf(path: Path) -> Iterator[Piece]:
    from tandem.util.egl import mujoco

    spec = mujoco.MjSpec.from_file(str(path))
    uses = collections.Counter(geom.meshname for geom in spec.geoms)
    meshes = []
    for mesh in filter(lambda mesh: mesh.file, spec.meshes):
        file = path.parent / spec.meshdir / mesh.file
        meshes += [file] * max(uses[mesh.name or file.stem], 1)  # even an unused one is read
    _check_files(path, [file for file in meshes if file.is_file()])
    model = spec.compile()
    shapes = mujoco.mjtGeom
    _check_faces(
        path, model.mesh_facenum[model.geom_dataid[model.geom_type == shapes.mjGEOM_MESH]].sum()
    )
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    for geom in map(model.geom, range(model.ngeom)):
        rgba = geom.rgba if geom.matid[0] < 0 else model.mat_rgba[geom.matid[0]]
        if geom.group[0] >= _FIRST_HIDDEN_GROUP or rgba[3] == 0:
            continue
        colour = tuple(round(float(channel), 2) for channel in rgba[:3])
        radius, half_length, _ = geom.size
        match shapes(geom.type[0]):
            case shapes.mjGEOM_BOX:
                piece = block(geom.size, colour)
            case shapes.mjGEOM_CYLINDER:
                piece = cylinder((radius, radius, half_length), colour)
            case shapes.mjGEOM_ELLIPSOID:
                piece = ball(geom.size, colour)
            case shapes.mjGEOM_SPHERE:
                piece = ball([radius] * 3, colour)
            case shapes.mjGEOM_CAPSULE:
                piece = ball([radius] * 3, colour, half_length)
            case shapes.mjGEOM_MESH:
                mesh = model.mesh(geom.dataid[0])
                vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
                faces = model.mesh_face[mesh.faceadr[0] :][: model.mesh_facenum[mesh.id]]
                piece = Piece(vertices, faces.copy(), colour)
            case _:  # a scene's floor
                continue
        yield piece.moved(data.geom_xpos[geom.id], data.geom_xmat[geom.id].reshape(3, 3))


def _simplified(pieces: list[Piece]) -> list[Piece]:
    pieces = by_colour(pieces) if len(pieces) > MAX_SEPARATE_PIECES else pieces
    if sum(len(piece.faces) for piece in pieces) <= SIMPLIFIED_FACES:
        return pieces
    import fast_simplification

    # Each keeps faces by its size, not by how finely it happened to be drawn.
    sizes = np.array([np.square(np.ptp(piece.vertices, axis=0)).sum() for piece in pieces])
    simple = []
    for piece, share in zip(pieces, sizes / sizes.sum(), strict=True):
        if len(piece.faces) > (most := max(round(share * SIMPLIFIED_FACES), 100)):
            scale = np.ptp(piece.vertices)  # its thresholds suit a mesh about one unit wide
            vertices, faces = fast_simplification.simplify(
                piece.vertices / scale, piece.faces, target_count=most
            )
            piece = Piece(vertices * scale, faces.astype(np.int32), piece.colour)
        simple.append(piece)
    return simple
