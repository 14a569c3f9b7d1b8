"""Between arrays and the standard camera messages."""

import posixpath
from typing import Any, NamedTuple

import cv2
import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import InputError
from grasp_suck.perception.alignment import align_depth
from grasp_suck.perception.clouds import in_metres, unpack_colors
from grasp_suck.perception.frame import MAX_PIXELS, Cloud, Frame, Intrinsics
from grasp_suck.perception.lenses import calibrated_lens, cropped_lens
from grasp_suck.perception.loading import depth_in_metres

COLORS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
}
DEPTHS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}


class DepthCamera(NamedTuple):
    """For depth that may not be aligned to the colour."""

    lens: Intrinsics
    T_color_depth: Pose


def to_frame(
    color: Any,
    depth: Any,
    info: Any,
    pose: Pose,
    depth_scale: float,
    depth_camera: DepthCamera | None = None,
    color_topic: str = "",
) -> Frame:
    """`info` and `pose` are the colour camera's."""
    if color.encoding not in COLORS:
        raise InputError(f"the colour encoding is '{color.encoding}'; use {', '.join(COLORS)}")
    if depth.encoding not in DEPTHS:
        raise InputError(f"the depth encoding is '{depth.encoding}'; use {', '.join(DEPTHS)}")
    if depth_camera is None and color.header.frame_id != depth.header.frame_id:
        raise InputError(
            f"colour is in the frame {color.header.frame_id} and depth in {depth.header.frame_id}; "
            "give the depth's camera_info beside it, or depth that is aligned to the colour image"
        )
    channels, conversion = COLORS[color.encoding]
    pixels = _pixels(color, "u1", channels)
    ranges = depth_in_metres(_pixels(depth, DEPTHS[depth.encoding], 1)[..., 0], depth_scale)
    lens = to_intrinsics(info, color_topic)
    if depth_camera and not _is_aligned(depth_camera, lens):
        depth_camera.lens.check_size(depth.width, depth.height)
        ranges = align_depth(ranges, *depth_camera, lens, (color.height, color.width))
    return Frame(
        pixels if conversion is None else cv2.cvtColor(pixels, conversion), ranges, lens, pose
    )


def _is_aligned(depth_camera: DepthCamera, lens: Intrinsics) -> bool:
    """Drivers align depth to the colour's very pixels, whatever distortion they state for it."""
    own, T_color_depth = depth_camera
    same_lens = own.size == lens.size and np.allclose(own.matrix, lens.matrix)
    return same_lens and np.allclose(T_color_depth, np.eye(4), atol=1e-5)


def info_topic_of(image_topic: str) -> str:
    """By ROS's convention, or by that of the RealSense Viewer's bags."""
    if image_topic.endswith("/image/data"):
        return image_topic.removesuffix("image/data") + "info/camera_info"
    return posixpath.join(posixpath.dirname(image_topic), "camera_info")


def to_intrinsics(info: Any, image_topic: str = "") -> Intrinsics:
    """K and D describe the raw image, and P the one on an image_rect topic."""
    size, roi = (info.width, info.height), info.roi
    if posixpath.basename(image_topic) in ("image_rect", "image_rect_color") and info.P[0]:
        lens = Intrinsics.from_matrix(np.reshape(info.P, (3, 4))[:, :3], (), size)
    else:
        lens = calibrated_lens(np.array(info.K), info.D, info.distortion_model, size)
    window = roi.x_offset, roi.y_offset, roi.width, roi.height
    return cropped_lens(lens, window, (info.binning_x, info.binning_y))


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


def to_cloud(message: Any, pose: Pose, scale: float = 1) -> Cloud:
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
        colors = unpack_colors(column(name, "u4"))
    return Cloud(in_metres(points, scale), colors, pose)


def from_image(array: Array, header: Any) -> Any:
    """RGB, 16-bit depth or float depth."""
    encoding = {"uint8": "rgb8", "uint16": "16UC1", "float32": "32FC1"}[array.dtype.name]
    return Image(header, *array.shape[:2], encoding, False, array[0].nbytes, array.tobytes())


def from_intrinsics(lens: Intrinsics, shape: tuple[int, ...], header: Any) -> Any:
    model = "rational_polynomial" if len(lens.distortion) >= 8 else "plumb_bob"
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
