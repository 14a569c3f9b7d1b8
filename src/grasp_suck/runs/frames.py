"""The camera frame behind each attempt, as one small NumPy archive that may be deleted."""

import io
import logging
import zipfile
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np

from grasp_suck.actions import Attempt
from grasp_suck.arrays import Array
from grasp_suck.config import Camera
from grasp_suck.core.atomic import write_atomic
from grasp_suck.errors import InputError
from grasp_suck.perception.frame import Capture, Cloud, Frame, Intrinsics

FRAMES = "frames"
# Colour is not subsampled, so that a seam one pixel wide keeps its hue.
JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 92),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
log = logging.getLogger(__name__)


def frame_path(run: Path, attempt_id: str) -> Path:
    return run / FRAMES / f"{quote(attempt_id, safe='')}.npz"


def save_frame(run: Path, attempt: Attempt) -> None:
    """A frame that cannot be written is not worth stopping for: the attempt is whole without it."""
    if attempt.capture is None:
        return
    camera, path = (
        attempt.config.camera if attempt.config else Camera(),
        frame_path(run, attempt.id),
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, pack_capture(attempt.capture, camera.depth_scale))
    except OSError as error:
        log.warning("the frame of attempt %s is not kept: %s", attempt.id[:8], error)


def load_frame(run: Path, attempt_id: str) -> Capture | None:
    """None if none was kept."""
    path = frame_path(run, attempt_id)
    try:
        with np.load(path) as kept:
            scale, pose = np.float32(kept["depth_scale"]), kept["pose"]
            if "points" in kept:
                return Cloud(kept["points"].astype(np.float32) * scale, kept["colors"], pose)
            color, counts = (_decode(kept[name]) for name in ("color", "depth"))
            distortion = tuple(kept["distortion"].tolist())
            lens = Intrinsics.from_matrix(kept["intrinsics"], distortion, counts.shape[::-1])
            return Frame(np.ascontiguousarray(color[..., ::-1]), counts * scale, lens, pose)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged; it can be deleted") from error


def depth_counts(depth: Array, scale: float) -> Array:
    """uint16 steps of `scale` metres, as the camera sends them; 0 for no reading or one too far."""
    counts = np.rint(depth / scale)
    return np.where((counts > 0) & (counts < 2**16), counts, 0).astype(np.uint16)


def pack_capture(capture: Capture, scale: float) -> bytes:
    """Colour as a JPEG of full size and depth as a 16-bit PNG, or a cloud's points as integers."""
    content = io.BytesIO()
    arrays: dict[str, Any] = {"pose": capture.T_base_camera, "depth_scale": scale}
    if isinstance(capture, Frame):
        arrays |= {
            "color": cv2.imencode(".jpg", cv2.cvtColor(capture.color, cv2.COLOR_RGB2BGR), JPEG)[1],
            "depth": cv2.imencode(".png", depth_counts(capture.depth, scale))[1],
            "intrinsics": capture.intrinsics.matrix,
            "distortion": np.array(capture.intrinsics.distortion, float),
        }
        np.savez(content, **arrays)
    else:
        seen = np.isfinite(capture.points).all(1)
        points = np.rint(capture.points[seen] / scale).astype(np.int32, order="F")
        arrays |= {"points": points, "colors": capture.colors[seen]}
        np.savez_compressed(content, **arrays)
    return content.getvalue()


def _decode(image: Array) -> Array:
    if (pixels := cv2.imdecode(image, cv2.IMREAD_UNCHANGED)) is None:
        raise ValueError("not an image")
    return pixels
