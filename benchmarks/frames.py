"""The benchmark clouds, and their encoding as AirSim responses."""

from pathlib import Path

import msgpack
import numpy as np
import numpy.typing as npt
from pypcd4.pypcd4 import PointCloud

Points = npt.NDArray[np.float32]
RING_COUNT = 64
POINT_ORDERS = ("rings", "firing")
FRAME_SIZES = (10_000, 131_072, 1_000_000)


def generate_cloud(point_count: int, seed: int, in_firing_order: bool = False) -> Points:
    """Generates a 64-ring sweep of a walled area with cylinders, with 2 cm of range noise."""
    rng = np.random.default_rng(seed)
    azimuth = np.linspace(np.pi, -np.pi, -(-point_count // RING_COUNT), endpoint=False)
    elevation = np.radians(np.linspace(15, -25, RING_COUNT))[:, None]
    heading = np.stack([np.cos(azimuth), np.sin(azimuth)], axis=1)
    planar = (rng.uniform(30, 70, 2) / np.maximum(np.abs(heading), 1e-9)).min(axis=1)
    for _ in range(40):
        centre, radius = rng.choice([-1, 1], 2) * rng.uniform(3, 30, 2), rng.uniform(0.2, 2)
        projection = heading @ centre
        discriminant = radius**2 - centre @ centre + projection**2
        hit_distance = projection - np.sqrt(np.maximum(discriminant, 0))
        planar = np.where((discriminant > 0) & (projection > 0), np.minimum(planar, hit_distance), planar)
    ranges = np.minimum(planar / np.cos(elevation), 1.8 / np.maximum(-np.sin(elevation), 1e-9))
    ranges += rng.normal(0, 0.02, ranges.shape)
    horizontal_ranges = ranges * np.cos(elevation)
    grid = np.stack(
        [horizontal_ranges * heading[:, 0], horizontal_ranges * heading[:, 1], ranges * np.sin(elevation)],
        axis=2,
    )
    ordered = grid.transpose(1, 0, 2) if in_firing_order else grid
    return np.ascontiguousarray(ordered.reshape(-1, 3)[:point_count], dtype=np.float32)


def load_clouds(directory: Path) -> dict[str, Points]:
    """Loads each PCD file in `directory`, both in stored order and sorted by ring."""
    clouds: dict[str, Points] = {}
    for path in sorted(directory.glob("*.pcd")):
        points = np.asarray(PointCloud.from_path(path).numpy(("x", "y", "z")), dtype=np.float32)
        points = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
        elevation = np.degrees(np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1])))
        clouds[path.stem] = points
        clouds[f"{path.stem}, rings"] = points[np.argsort(np.round(elevation * 10), kind="stable")]
    return clouds


def pack_value(value: object) -> bytes:
    return bytes(msgpack.packb(value, use_single_float=True))


POSE = {"position": {"x_val": 0.0, "y_val": 0.0, "z_val": 0.0}, "orientation": {"w_val": 1.0}}


def pack_reply_head(stamp_nanos: int) -> bytes:
    return b"\x84" + pack_value("time_stamp") + pack_value(stamp_nanos)


def pack_reply_tail(points: Points) -> bytes:
    """Packs the `getLidarData` fields after the timestamp. Segmentation ids come in runs of 50 points."""
    ids = (np.arange(len(points)) // 50 * 37 % 256).tolist()
    fields = {"point_cloud": (points * [1, -1, -1]).ravel().tolist(), "pose": POSE, "segmentation": ids}
    return pack_value(fields)[1:]
