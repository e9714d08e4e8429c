"""One lidar sample, decoded from `frame.npz`."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Scan:
    """A LaserScan, in metres and radians."""

    ranges: NDArray[np.float32]
    """One range for each beam: +inf if it is free, and NaN if it was not measured."""
    angles: NDArray[np.float64]
    """The angle of each beam, counter-clockwise from x."""
    intensities: NDArray[np.float32]
    """One value for each beam, or none if the source has no intensity."""
    range_min: float
    range_max: float
    pose: NDArray[np.float64]
    """The 4 by 4 transform from the scan's frame to the sensor's frame."""


@dataclass(frozen=True, eq=False)
class Frame:
    """A lidar's revolution at the time of one sample."""

    sensor_id: str
    sequence: int
    timestamp_nanos: int
    points: NDArray[np.float32]
    """An (N, 3) array in metres, in the sensor's frame: x forward, y left, z up."""
    fields: dict[str, NDArray[Any]]
    """N values for each further field, such as `intensity` and `ring`, in the source's type."""
    pose: NDArray[np.float64]
    """The 4 by 4 transform from the sensor's frame to the world: x east, y north, z up."""
    scan: Scan
    coverage: float
    """The fraction of a rotation that `points` covers."""
    dropped: int
    """The number of samples that the sensor has dropped so far."""

    def compute_world_points(self) -> NDArray[np.float64]:
        """Returns `points` transformed by `pose`."""
        return np.asarray(self.points @ self.pose[:3, :3].T + self.pose[:3, 3])


def decode_frame(npz: bytes) -> Frame:
    with np.load(io.BytesIO(npz)) as archive:
        arrays = dict(archive)
    range_min, range_max = arrays.pop("range_limits").tolist()
    return Frame(
        sensor_id=str(arrays.pop("sensor_id")),
        sequence=int(arrays.pop("sequence")),
        timestamp_nanos=int(arrays.pop("timestamp_nanos")),
        points=arrays.pop("points"),
        pose=arrays.pop("pose"),
        scan=Scan(
            ranges=arrays.pop("ranges"),
            angles=arrays.pop("angles"),
            intensities=arrays.pop("scan_intensities"),
            range_min=range_min,
            range_max=range_max,
            pose=arrays.pop("scan_pose"),
        ),
        coverage=float(arrays.pop("coverage")),
        dropped=int(arrays.pop("dropped")),
        fields=arrays,
    )
