"""Reads saved frames and backgrounds."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from grasp_suck.arrays import Array
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.perception.camera_files.intrinsics import load_intrinsics
from grasp_suck.perception.camera_files.poses import load_pose
from grasp_suck.perception.clouds import CLOUD_SUFFIXES, in_metres, load_cloud
from grasp_suck.perception.frame import MAX_PIXELS, Capture, Cloud, Frame


def load_frame(color: Path, depth: Path, config: Config) -> Frame:
    camera = config.camera
    if not (camera.intrinsics and camera.pose):
        raise InputError("a frame needs --intrinsics and --camera-pose, or both in --config")
    image = load_color(color)
    return Frame(
        image,
        load_depth(depth, camera.depth_scale),
        load_intrinsics(camera.intrinsics, (image.shape[1], image.shape[0])),
        load_pose(camera.pose, camera.base_frame),
    )


def load_empty_bin(config: Config, like: Capture) -> Capture | None:
    """The configured background: a depth file or a cloud, taken by the same camera as `like`."""
    path = config.camera.background
    if path is None:
        return None
    if path.suffix.lower() in CLOUD_SUFFIXES:
        return load_cloud(path, like.T_base_camera, config.camera.cloud_scale)
    depth = load_depth(path, config.camera.depth_scale)
    if depth.shape[1] == 3:  # Not an image: points, as `calibrate` saves them for a cloud topic.
        points = in_metres(depth, config.camera.cloud_scale)
        return Cloud(points, np.zeros(depth.shape, np.uint8), like.T_base_camera)
    if isinstance(like, Frame):
        if depth.shape != like.depth.shape:
            raise InputError(f"the background {path} has another size than the depth image")
        intrinsics = like.intrinsics
    elif config.camera.intrinsics:
        intrinsics = load_intrinsics(config.camera.intrinsics, (depth.shape[1], depth.shape[0]))
    else:
        raise InputError(f"the background {path} is a depth image, so it needs intrinsics")
    return Frame(np.zeros((*depth.shape, 3), np.uint8), depth, intrinsics, like.T_base_camera)


def load_color(path: Path) -> Array:
    image = _open_image(path)
    if image.mode.startswith(("I", "F")):
        raise InputError(f"{path} has one channel of 16 bits or more: is it the depth image?")
    return np.asarray(image.convert("RGB"))


def load_depth(path: Path, scale: float) -> Array:
    """Metres. Integers are multiplied by `scale`; floats are metres already."""
    if path.suffix.lower() == ".npy":
        try:
            values = np.lib.format.open_memmap(path, mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"{path} is not a whole .npy array of numbers: {error}") from error
        if values.size > MAX_PIXELS:
            raise InputError(f"{path} has more than the limit of {MAX_PIXELS} pixels")
        depth = np.asarray(values[..., 0] if values.shape[2:] == (1,) else values)
    else:
        depth = np.asarray(_open_image(path))
    if depth.ndim != 2 or depth.dtype.kind not in "uif" or depth.dtype.itemsize < 2:
        raise InputError(
            f"{path} is not depth: it is {depth.dtype} of shape {depth.shape}, and depth is one "
            "channel of 16-bit integers or floats"
        )
    return depth_in_metres(depth, scale)


def depth_in_metres(depth: Array, scale: float) -> Array:
    return np.multiply(depth, 1 if depth.dtype.kind == "f" else scale, dtype=np.float32)


def _open_image(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return image.copy()
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has more than the limit of {MAX_PIXELS} pixels") from error
    except (OSError, SyntaxError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from error


def format_matrix(matrix: Array) -> bytes:
    text = io.BytesIO()
    np.savetxt(text, matrix, "%.8f")
    return text.getvalue()
