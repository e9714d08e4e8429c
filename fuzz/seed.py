"""Writes a seed corpus of small, valid inputs for each fuzz target. fuzz/run calls it."""

import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgpack
from harness import ROOT, Dashboard, wait_until
from recordings import RecordingBuilder

SETTINGS = ROOT / "fuzz" / "settings.json"
LIDAR = "Drone1.Lidar1"
POINTS = [[1.0, 2.0, 0.5], [-3.0, 0.25, 0.0], [4.0, -1.0, 2.0]]
POSITION = {"x_val": 1.0, "y_val": 2.0, "z_val": -3.0}
POSE = {"position": POSITION, "orientation": {"w_val": 1.0, "x_val": 0.0, "y_val": 0.0, "z_val": 0.0}}

# In the order of lidarscope_formats::cloud::EXTENSIONS, which a cloud's first byte indexes.
EXTENSIONS = ["pcd", "ply", "bin", "npy", "asc", "xyz", "csv", "tsv", "txt", "pts", "las"]

Seeds = Iterator[tuple[str, bytes]]


def make_cloud_seed(extension: str, contents: bytes) -> tuple[str, bytes]:
    return "cloud", bytes([EXTENSIONS.index(extension)]) + contents


def generate_cloud_seeds() -> Seeds:
    rows = "".join(f"{x} {y} {z} 7\n" for x, y, z in POINTS)
    floats = b"".join(struct.pack("<4f", *point, 7) for point in POINTS)
    pcd = "FIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 3\nHEIGHT 1\nPOINTS 3\n"
    ply = "ply\nformat ascii 1.0\nelement face 1\nproperty list uchar int corners\nelement vertex 3\n"
    ply += "".join(f"property float {name}\n" for name in ["x", "y", "z", "intensity"])
    # LZF: a literal run of 8 bytes, then a back-reference of length 40 at distance 8.
    lzf = b"\x07" + floats[:8] + b"\xe0\x1f\x07"
    yield make_cloud_seed("pcd", f"{pcd}DATA ascii\n{rows}".encode())
    yield make_cloud_seed(
        "pcd", f"{pcd}DATA binary_compressed\n".encode() + struct.pack("<2I", len(lzf), 48) + lzf
    )
    yield make_cloud_seed("ply", f"{ply}end_header\n3 0 1 2\n{rows}".encode())
    yield make_cloud_seed("bin", floats)
    yield make_cloud_seed("txt", b"angle (deg),range (mm),quality\n0,1500,15\n90,2000.5,15\n")
    yield make_cloud_seed("xyz", rows.encode())
    yield make_cloud_seed("csv", b'"X (m)";y;z;label\r\n1,5;2;nan;3\r\n')


def generate_reply_seeds() -> Seeds:
    lidar = {"time_stamp": 10**18, "point_cloud": [*POINTS[0], *POINTS[1]] * 5, "pose": POSE}
    state = {"kinematics_estimated": POSE, "timestamp": 10**18}
    labelled = [lidar | {"segmentation": [1, 300] * 5}, lidar | {"groundtruth": ["wall", "floor"] * 5}]
    as_arrays = [10**18, lidar["point_cloud"], [[1.0, 2.0, 3.0], [1.0, 0.0, 0.0, 0.0]], [-1] * 10]
    for result in [1, True, "{}", ["Drone1"], POSE, state, as_arrays, *labelled]:
        for is_single in [True, False]:
            yield "reply", msgpack.packb([1, 0, None, result], use_single_float=is_single)
    yield "reply", msgpack.packb([1, 0, "could not find function", None])


def generate_request_seeds() -> Seeds:
    heading = [0, {"is_rate": True, "yaw_or_rate": 10.0}]
    calls: dict[str, list[object]] = {
        "reset": [],
        "simPause": [True],
        "simContinueForTime": [0.5],
        "getImuData": ["", ""],
        "simGetCollisionInfo": [""],
        "simListSceneObjects": [".*"],
        "simSetVehiclePose": [POSE, True, ""],
        "simSetObjectPose": ["box", POSE, True],
        "takeoff": [20.0, ""],
        "land": [20.0, ""],
        "moveToPosition": [1.0, 2.0, -3.0, 5.0, 60.0, *heading, -1.0, 1.0, ""],
        "moveOnPath": [[POSITION, POSITION], 5.0, 60.0, *heading, -1.0, 1.0, ""],
        "moveToZ": [-3.0, 5.0, 60.0, heading[1], -1.0, 1.0, ""],
        "moveByVelocity": [1.0, 2.0, -3.0, 5.0, *heading, ""],
        "moveByVelocityZ": [1.0, 2.0, -3.0, 5.0, *heading, ""],
        "rotateToYaw": [90.0, 60.0, 5.0, ""],
        "rotateByYawRate": [30.0, 2.0, ""],
    }
    setup_calls = [("enableApiControl", [True, ""]), ("armDisarm", [True, ""])]
    query_calls = [("getMultirotorState", [""]), ("getLidarData", ["", ""])]
    for call in calls.items():
        yield (
            "request",
            b"".join(msgpack.packb([0, 1, *rpc_call]) for rpc_call in [*setup_calls, call, *query_calls]),
        )


def generate_text_seeds() -> Seeds:
    yield "settings", SETTINGS.read_bytes()
    yield "settings", ("// A comment\n" + SETTINGS.read_text()).encode("utf-16")
    yield "settings", SETTINGS.read_bytes().replace(b"1.2", b"2.0").replace(b": 6", b": 8")
    for world in (ROOT / "crates" / "sim" / "worlds").rglob("*.sdf"):
        if world.stem != "town":
            yield "sdf", world.read_bytes()


def clear_checksums(mcap: bytes) -> bytes:
    """Sets each chunk CRC to 0 (not computed), so that mutated chunks are parsed instead of rejected."""
    chunk_opcode, checksum_offset, magic_bytes = 6, 33, 8
    edited, position = bytearray(mcap), magic_bytes
    while position < len(mcap) - magic_bytes:
        opcode, length = struct.unpack_from("<BQ", mcap, position)
        if opcode == chunk_opcode:
            struct.pack_into("<I", edited, position + checksum_offset, 0)
        position += struct.calcsize("<BQ") + length
    return bytes(edited)


def generate_third_party_recording_seeds(directory: Path) -> Seeds:
    for ros_version, compression in [(1, None), (1, "LZ4"), (1, "BZ2"), (2, "NONE"), (2, "ZSTD")]:
        builder = RecordingBuilder(ros_version)
        builder.add_transform("/tf", 0, "map", "lidar", POINTS[0])
        builder.add_point_cloud("/cloud", 0, POINTS)
        builder.add_laser_scan("/scan", 0, [1, 2, 3])
        builder.add_odometry("/odom", 0, POINTS[0])
        builder.add_imu("/imu", 0, POINTS[1])
        builder.add_livox_cloud("/livox", 0, [(7, *POINTS[0], 1, 2, 3)])
        for tick in [0, 1, 2, 5]:
            builder.add_point_cloud2("/points", tick, POINTS, seq=tick)
        path = directory / f"{ros_version}-{compression}"
        if ros_version == 1:
            builder.write_bag(path, compression)
        else:
            builder.write_mcap(path, compression, enable_crcs=False)
        yield "recording", path.read_bytes()
    for mode in [None, "MESSAGE", "FILE"]:
        yield "recording", builder.write_ros2_bag(directory / f"ros2-{mode}", "SQLITE3", mode).read_bytes()


def generate_output_seeds(directory: Path) -> Seeds:
    """Yields stream messages, exports and a recording produced by the binary."""
    server = Dashboard(
        ["--settings", SETTINGS, "--world", "room", "--record-dir", directory], directory / "log"
    )
    try:
        server.wait_for_sensor(LIDAR)
        with server.open_websocket("/ws") as socket:
            yield from [("wire", socket.recv()) for _ in range(12)]
        for extension in ["pcd", "ply", "npy", "csv", "las"]:
            yield make_cloud_seed(
                extension, server.request("GET", f"/api/sensors/{LIDAR}/cloud.{extension}").content
            )
        server.request_json("POST", "/api/recording/start")
        wait_until(lambda: server.get_json("/api/files")["recording"]["samples"] >= 8)
        server.request_json("POST", "/api/recording/stop")
        yield "recording", clear_checksums(server.request("GET", "/api/recording/file").content)
    finally:
        server.stop()


def main() -> None:
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        seeds = [
            *generate_cloud_seeds(),
            *generate_reply_seeds(),
            *generate_request_seeds(),
            *generate_text_seeds(),
            *generate_third_party_recording_seeds(directory),
            *generate_output_seeds(directory),
        ]
    for index, (target, contents) in enumerate(seeds):
        path = ROOT / "fuzz" / "corpus" / target / f"seed-{index}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)


if __name__ == "__main__":
    main()
