"""Between arrays and the standard camera messages."""

from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import InputError
from grasp_suck.perception.frame import MAX_PIXELS, Cloud, Frame, Intrinsics
from grasp_suck.perception.loading import camera_info_intrinsics, depth_in_metres

COLORS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
}
DEPTHS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}


def to_frame(color: Any, depth: Any, info: Any, pose: Pose, depth_scale: float) -> Frame:
    if color.encoding not in COLORS:
        raise InputError(f"the colour encoding is '{color.encoding}'; use {', '.join(COLORS)}")
    if depth.encoding not in DEPTHS:
        raise InputError(f"the depth encoding is '{depth.encoding}'; use {', '.join(DEPTHS)}")
    if color.header.frame_id != depth.header.frame_id:
        raise InputError(
            f"colour is in the frame {color.header.frame_id} and depth in {depth.header.frame_id}; "
            "use depth that is aligned to the colour image (align_depth:=true)"
        )
    channels, conversion = COLORS[color.encoding]
    pixels = _pixels(color, "u1", channels)
    return Frame(
        pixels if conversion is None else cv2.cvtColor(pixels, conversion),
        depth_in_metres(_pixels(depth, DEPTHS[depth.encoding], 1)[..., 0], depth_scale),
        camera_info_intrinsics(info.K, info.D, info.distortion_model, (info.width, info.height)),
        pose,
    )


def _pixels(image: Any, code: str, channels: int) -> Array:
    """Rows may be padded, and the data may run on past the last one."""
    kind = np.dtype((">" if image.is_bigendian else "<") + code)
    row = image.width * channels * kind.itemsize
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise InputError(f"the image is empty, or has more than the limit of {MAX_PIXELS} pixels")
    if image.step < row or len(image.data) < image.step * (image.height - 1) + row:
        raise InputError(f"the {image.encoding} image's data is shorter than its size says")
    strides = (image.step, channels * kind.itemsize, kind.itemsize)
    return np.ndarray((image.height, image.width, channels), kind, image.data, strides=strides)


def to_cloud(message: Any, pose: Pose) -> Cloud:
    found = {field.name: field for field in message.fields}
    kinds = {PointField.FLOAT32: "f4", PointField.FLOAT64: "f8"}
    if not all(name in found and found[name].datatype in kinds for name in "xyz"):
        raise InputError("the cloud needs float fields x, y and z")
    # Some drivers state a wrong row_step, so it is believed only if the data is that long.
    packed = message.width * message.point_step
    padded = message.row_step > packed and len(message.data) == message.row_step * message.height
    strides = (message.row_step if padded else packed, message.point_step)

    def column(name: str, code: str) -> Array:
        kind = (">" if message.is_bigendian else "<") + code
        try:
            return np.ndarray(
                (message.height, message.width), kind, message.data, found[name].offset, strides
            ).ravel()
        except (TypeError, ValueError) as error:
            raise InputError("the cloud's data is shorter than its size says") from error

    points = np.stack(
        [column(name, kinds[found[name].datatype]) for name in "xyz"], 1, dtype=np.float32
    )
    colors = np.full(points.shape, 128, np.uint8)
    for name in found.keys() & {"rgb", "rgba"}:  # A float or an integer; the bytes are alike.
        colors = column(name, "u4").astype("<u4").view(np.uint8).reshape(-1, 4)[:, 2::-1]
    return Cloud(points, colors, pose)


def from_image(array: Array, header: Any) -> Any:
    """RGB, 16-bit depth or float depth."""
    encoding = {"uint8": "rgb8", "uint16": "16UC1", "float32": "32FC1"}[array.dtype.name]
    return Image(header, *array.shape[:2], encoding, False, array[0].nbytes, array.tobytes())


def from_intrinsics(lens: Intrinsics, shape: tuple[int, ...], header: Any) -> Any:
    model = "rational_polynomial" if len(lens.distortion) == 8 else "plumb_bob"
    return CameraInfo(
        header=header,
        height=shape[0],
        width=shape[1],
        distortion_model=model,
        D=lens.distortion or (0.0,) * 5,
        K=lens.matrix.ravel().tolist(),
        R=np.eye(3).ravel().tolist(),
        P=np.c_[lens.matrix, np.zeros(3)].ravel().tolist(),
    )


def from_points(points: Array, colors: Array, header: Any) -> Any:
    records = np.zeros((len(points), 4), "<f4")
    records[:, :3] = points
    records.view(np.uint8)[:, 12:15] = colors[:, ::-1]
    layout = [
        PointField(name, 4 * i, PointField.FLOAT32, 1)
        for i, name in enumerate(("x", "y", "z", "rgb"))
    ]
    return PointCloud2(
        header, 1, len(points), layout, False, 16, records.nbytes, records.tobytes(), False
    )
