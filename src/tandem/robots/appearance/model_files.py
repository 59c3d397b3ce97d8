"""Reading the visible shapes of a URDF, an MJCF or a mesh file."""

import io
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from tandem.errors import TandemError
from tandem.robots.appearance.meshes import Piece, ball, block, by_colour, cylinder
from tandem.util import files

MAX_XML_BYTES, MAX_MESH_BYTES = 10_000_000, 200_000_000
MOST_FACES, MOST_PIECES = 12_000, 150
"""A finer model is simplified. A follower sees it some 50 pixels wide."""
MESHES = (".stl", ".obj", ".dae", ".glb", ".gltf", ".ply")
SUFFIXES = (".urdf", ".xml", ".mjcf", ".xacro", *MESHES)
_HIDDEN_FROM_GROUP = 3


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
    kind = ElementTree.fromstring(text.strip()).tag
    if kind not in ("robot", "mujoco"):
        raise TandemError(
            f"the model {path} begins with <{kind}>; give a URDF (<robot>), an MJCF (<mujoco>) "
            "or a mesh"
        )
    return _urdf(path, text) if kind == "robot" else _mjcf(path)


def _urdf(path: Path, text: bytes) -> Iterator[Piece]:
    import yourdfpy

    logging.getLogger("yourdfpy").setLevel(logging.CRITICAL)
    urdf = yourdfpy.URDF.load(
        io.BytesIO(text.strip()), filename_handler=lambda fname: str(_mesh_file(fname, path))
    )
    return _pieces(urdf.scene)


def _mesh_file(name: str, urdf: Path) -> Path:
    """A package is looked for round the URDF, and then among those that ROS has installed."""
    parts = Path(re.sub(r"^\w+://|\$\(find |\)(?=/)", "", name.replace("\\", "/"))).parts
    installed = [Path(p, "share") for p in os.environ.get("AMENT_PREFIX_PATH", "").split(":") if p]
    for first in range(len(parts)):
        for folder in *urdf.parents[:4], *installed:
            if (found := folder.joinpath(*parts[first:])).is_file():
                return _within_limit(found)
    raise TandemError(
        f"the model {urdf} needs the mesh {name}, which is missing; copy it to "
        f"{urdf.parent / parts[-1]}, or source the workspace that has its package"
    )


def _within_limit(mesh: Path) -> Path:
    if mesh.stat().st_size > MAX_MESH_BYTES:
        raise TandemError(f"{mesh} is over the limit of {MAX_MESH_BYTES / 1e6:g} MB for a mesh")
    return mesh


def _mesh(path: Path) -> Iterator[Piece]:
    import trimesh

    return _pieces(trimesh.load_scene(_within_limit(path)))


def _pieces(scene: Any) -> Iterator[Piece]:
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
        shades = colours[:, :3].mean(axis=1) // 43
        for shade in np.unique(shades):
            part = trimesh.Trimesh(mesh.vertices, mesh.faces[shades == shade])
            colour = (colours[shades == shade, :3].mean(axis=0) / 255).round(2)
            yield Piece(
                np.array(part.vertices), part.faces.astype(np.int32), tuple(colour.tolist())
            )


def _mjcf(path: Path) -> Iterator[Piece]:
    from tandem.util.egl import mujoco

    model, shapes = mujoco.MjModel.from_xml_path(str(path)), mujoco.mjtGeom
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    for geom in map(model.geom, range(model.ngeom)):
        rgba = geom.rgba if geom.matid[0] < 0 else model.mat_rgba[geom.matid[0]]
        if geom.group[0] >= _HIDDEN_FROM_GROUP or rgba[3] == 0:
            continue
        colour, (first, second, _) = tuple(round(float(c), 2) for c in rgba[:3]), geom.size
        match shapes(geom.type[0]):
            case shapes.mjGEOM_BOX:
                piece = block(geom.size, colour)
            case shapes.mjGEOM_CYLINDER:
                piece = cylinder((first, first, second), colour)
            case shapes.mjGEOM_ELLIPSOID:
                piece = ball(geom.size, colour)
            case shapes.mjGEOM_SPHERE | shapes.mjGEOM_CAPSULE:
                piece = ball([first] * 3, colour, second * (geom.type[0] == shapes.mjGEOM_CAPSULE))
            case shapes.mjGEOM_MESH:
                mesh = model.mesh(geom.dataid[0])
                vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
                faces = model.mesh_face[mesh.faceadr[0] :][: model.mesh_facenum[mesh.id]]
                piece = Piece(vertices, faces.copy(), colour)
            case _:  # a scene's floor
                continue
        yield piece.moved(data.geom_xpos[geom.id], data.geom_xmat[geom.id].reshape(3, 3))


def _simplified(pieces: list[Piece]) -> list[Piece]:
    pieces = by_colour(pieces) if len(pieces) > MOST_PIECES else pieces
    if sum(len(piece.faces) for piece in pieces) <= MOST_FACES:
        return pieces
    import fast_simplification

    # Each keeps faces by its size, not by how finely it happened to be drawn.
    sizes = np.array([np.square(np.ptp(piece.vertices, axis=0)).sum() for piece in pieces])
    simple = []
    for piece, share in zip(pieces, sizes / sizes.sum(), strict=True):
        if len(piece.faces) > (most := max(round(share * MOST_FACES), 100)):
            scale = np.ptp(piece.vertices)  # its thresholds suit a mesh about one unit wide
            vertices, faces = fast_simplification.simplify(
                piece.vertices / scale, piece.faces, target_count=most
            )
            piece = Piece(vertices * scale, faces.astype(np.int32), piece.colour)
        simple.append(piece)
    return simple
