"""`lidarscope export`, read back by independent libraries and checked against the room's known walls."""

import subprocess

import laspy
import lidarscope
import numpy as np
import pytest
from harness import run_cli
from plyfile import PlyData
from pypcd4 import PointCloud
from pytest import approx
from recordings import RecordingBuilder
from rosbags.highlevel import AnyReader
from simulated_runs import SLICE_NANOS, START_NANOS, start_simulator, write_settings

STEP_COUNT = 21
ROS_TYPES = [None, "i1", "u1", "<i2", "<u2", "<i4", "<u4", "<f4", "<f8"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A recording of a turning drone. `Fast` turns once in a slice, and `Slow` once in four."""
    directory = tmp_path_factory.mktemp("run")
    settings_path = write_settings(directory, lidars={"Fast": {}, "Slow": {"RotationsPerSecond": 3}})
    with start_simulator(settings_path, record=directory / "run.mcap") as server:
        for _ in range(STEP_COUNT):
            server.steer_vehicle("Craft", forward=0.15, turn_left=0.5, up=0.1)
            server.step_simulator()
    return directory / "run.mcap"


def export(source, output_directory, *flags):
    result = run_cli("export", source, "--output", output_directory, *flags)
    assert result.returncode == 0, result.stderr
    return result


def get_error(source, output_directory, *flags):
    result = run_cli("export", source, "--output", output_directory, *flags)
    assert result.returncode != 0
    return result.stderr


def read_files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def decode_point_cloud2(message):
    layout = {
        "names": [field.name for field in message.fields],
        "formats": [ROS_TYPES[field.datatype] for field in message.fields],
        "offsets": [field.offset for field in message.fields],
        "itemsize": message.point_step,
    }
    return np.frombuffer(message.data, np.dtype(layout))


def read_bag(path):
    """Returns the time and the message of each record, by topic."""
    topics = {}
    with AnyReader([path]) as reader:
        for connection, nanos, data in reader.messages():
            topics.setdefault(connection.topic, []).append(
                (nanos, reader.deserialize(data, connection.msgtype))
            )
    return topics


def read_clouds(directory, file_format):
    if file_format == "bag":
        return [
            decode_point_cloud2(message)
            for _, message in read_bag(directory / "lidar.bag")["/Craft/Slow/points"]
        ]
    readers = {
        "pcd": lambda path: PointCloud.from_path(path).pc_data,
        "ply": lambda path: PlyData.read(path)["vertex"].data,
        "records.npy": np.load,
        "las": laspy.read,
    }
    return [readers[file_format](path) for path in sorted((directory / "clouds").iterdir())]


def test_revolutions_are_whole_share_no_point_and_lie_on_the_walls(run, tmp_path):
    summary = export(run, tmp_path, "--format=kitti", "--sensor=Craft.Slow").stdout
    assert "revolutions: 5; samples omitted as empty or incomplete: 1" in summary
    assert sorted(read_files(tmp_path)) == [
        "poses.txt",
        "times.txt",
        *(f"velodyne/{i:06}.bin" for i in range(5)),
    ]
    stamps_nanos = [int(line.replace(".", "")) for line in (tmp_path / "times.txt").read_text().split()]
    assert stamps_nanos == [START_NANOS + index * SLICE_NANOS for index in [4, 8, 12, 16, 20]]
    poses, point_count = np.loadtxt(tmp_path / "poses.txt").reshape(-1, 3, 4), 0
    assert np.linalg.norm(poses[-1, :, 3] - poses[0, :, 3]) > 1
    for pose, path in zip(poses, sorted(tmp_path.glob("velodyne/*")), strict=True):
        points = np.fromfile(path, "<f4").reshape(-1, 4)[:, :3]
        world_points = points @ pose[:, :3].T + pose[:, 3]
        assert [*world_points[:, :2].min(axis=0), *world_points[:, :2].max(axis=0)] == approx(
            [-6, -4, 6, 4], abs=0.02
        )
        point_count += len(points)
    # Every ray hits in a closed room, and a slice has 367 columns of 8 rays.
    assert point_count == 20 * 367 * 8


@pytest.mark.parametrize("file_format", ["pcd", "ply", "records.npy", "las", "bag"])
def test_independent_readers_get_every_field(run, tmp_path, file_format):
    export(run, tmp_path, f"--format={file_format}", "--sensor=Craft.Slow")
    frames = list(lidarscope.read_frames(run, sensor="Craft.Slow"))[3::4]
    for cloud, frame in zip(read_clouds(tmp_path, file_format), frames, strict=True):
        points = np.column_stack([cloud[axis] for axis in "xyz"])
        np.testing.assert_allclose(points, frame.points, rtol=0, atol=0.001 if file_format == "las" else 0)
        assert set(frame.fields) == {"segmentation", "intensity", "ring", "time"}
        for name, values in frame.fields.items():
            np.testing.assert_equal(np.asarray(cloud[name]), values)


def test_bag_has_the_vehicles_topics_at_their_stamps_and_tum_poses_agree(run, tmp_path):
    export(run, tmp_path, "--format=bag", "--sensor=Craft.Fast")
    topics = read_bag(tmp_path / "lidar.bag")
    assert set(topics) == {
        "/Craft/Fast/points",
        "/Craft/Fast/scan",
        "/Craft/imu",
        "/Craft/odom",
        "/tf",
        "/tf_static",
    }
    for nanos, message in topics["/Craft/Fast/points"] + topics["/Craft/imu"]:
        assert nanos == message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
    odometry = {nanos: message.pose.pose.orientation for nanos, message in topics["/Craft/odom"]}
    lines = (tmp_path / "poses.txt").read_text().splitlines()
    assert len(lines) == len(topics["/Craft/Fast/points"]) == STEP_COUNT
    for time, *pose in map(str.split, lines):
        expected = odometry[int(time.replace(".", ""))]
        assert abs(np.float64(pose[3:]) @ [expected.x, expected.y, expected.z, expected.w]) == approx(
            1, abs=1e-6
        )

    script = "import rosbag, sys; records = rosbag.Bag(sys.argv[1]).read_messages(sys.argv[2])\n"
    script += "print(sum(record.message.width for record in records))"
    command = ["/usr/bin/python3", "-c", script, tmp_path / "lidar.bag", "/Craft/Fast/points"]
    assert int(subprocess.check_output(command)) == STEP_COUNT * 367 * 8


def test_bag_of_a_run_without_losses_shows_none(run, tmp_path):
    export(run, tmp_path, "--format=bag", "--sensor=Craft.Slow")
    result = run_cli("report", tmp_path / "lidar.bag", "--max-dropped=0")
    assert result.returncode == 0, result.stdout
    intervals_nanos = np.diff([nanos for nanos, _ in read_bag(tmp_path / "lidar.bag")["/Craft/imu"]])
    assert set(intervals_nanos) == {33_000_000, 36_000_000}


def test_map_has_one_point_in_each_voxel_that_the_run_hit(run, tmp_path):
    export(run, tmp_path, "--map", "--voxel=0.25", "--sensor=Craft.Fast")
    cloud = PointCloud.from_path(tmp_path / "map.pcd")
    assert cloud.fields == ("x", "y", "z", "segmentation")
    frames = list(lidarscope.read_frames(run, sensor="Craft.Fast"))
    points = np.vstack([frame.compute_world_points() for frame in frames])
    labels = np.concatenate([frame.fields["segmentation"] for frame in frames])
    expected = dict(zip(map(tuple, np.floor(points / 0.25)), labels, strict=True))
    actual = dict(
        zip(
            map(tuple, np.floor(cloud.numpy(("x", "y", "z")) / 0.25)),
            cloud.pc_data["segmentation"],
            strict=True,
        )
    )
    # Rounding to float32 can move a point across a voxel's face.
    assert len(expected.items() ^ actual.items()) < 0.01 * len(expected)
    assert cloud.points == approx(len(expected), rel=0.005)


def test_start_and_end_are_inclusive_and_poses_come_from_tf(tmp_path):
    builder = RecordingBuilder(1)
    for tick in range(10):
        builder.add_transform("/tf", tick, "map", "lidar", (tick, 0, 0))
        builder.add_point_cloud2("/points", tick, [] if tick == 4 else [[tick + 1, 2, 3]])
    builder.write_bag(tmp_path / "run.bag")
    result = export(tmp_path / "run.bag", tmp_path, "--format=npy", "--start=0.3", "--end=600ms")
    assert result.stderr == ""
    assert [np.load(path).tolist() for path in sorted(tmp_path.glob("clouds/*"))] == [
        [[x, 2, 3]] for x in [4, 6, 7]
    ]
    assert np.loadtxt(tmp_path / "poses.txt")[:, 1].tolist() == [3, 5, 6]
    assert "the input ends at 0.900 s" in get_error(tmp_path / "run.bag", tmp_path / "late", "--start=5")


def test_revolution_that_lacks_a_slice_is_omitted(tmp_path):
    settings_path = write_settings(tmp_path, lidars={"Lidar": {"RotationsPerSecond": 5}})
    with start_simulator(settings_path, record=tmp_path / "run.mcap") as server:
        server.step_simulator(seconds=0.3)
        server.request_json("POST", "/api/sensors/Craft.Lidar/stop")
        server.request_json("POST", "/api/sim/step?seconds=0.204")
        server.request_json("POST", "/api/sensors/Craft.Lidar/start")
        server.step_simulator(seconds=0.3)
    export(tmp_path / "run.mcap", tmp_path)
    # Slice 4 was never read, so slice 3 is in no revolution.
    assert (np.loadtxt(tmp_path / "times.txt") - START_NANOS / 1e9) / 0.102 == approx([2, 6, 8], abs=0.001)


def test_cloud_without_a_pose_gives_a_warning(tmp_path):
    (tmp_path / "yard.xyz").write_text("3 4 0\n0 -2 0\n")
    assert "every pose is the identity" in export(tmp_path / "yard.xyz", tmp_path / "out").stderr


def test_nothing_is_overwritten_unasked(run, tmp_path):
    export(run, tmp_path, "--sensor=Craft.Fast")
    (tmp_path / "notes.txt").write_text("mine")
    before = read_files(tmp_path)
    assert "add --overwrite" in get_error(run, tmp_path, "--sensor=Craft.Slow", "--format=kitti")
    assert "there is no lidar" in get_error(run, tmp_path, "--sensor=Nope", "--overwrite")
    assert "is the input" in get_error(tmp_path / "clouds", tmp_path, "--overwrite")
    (tmp_path / "clouds" / "labelled.pcd").write_text("mine")
    assert "labelled.pcd is not from an export" in get_error(
        run, tmp_path, "--sensor=Craft.Slow", "--overwrite"
    )
    (tmp_path / "clouds" / "labelled.pcd").unlink()
    assert read_files(tmp_path) == before

    export(run, tmp_path, "--sensor=Craft.Slow", "--overwrite")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "clouds",
        "notes.txt",
        "poses.txt",
        "times.txt",
    ]
    assert len(list(tmp_path.glob("clouds/*"))) == 5


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], 'choose one with --sensor: ["Craft.Fast", "Craft.Slow"]'),
        (["--sensor=Craft.Imu"], 'there is no lidar "Craft.Imu"'),
        (["--map", "--format=bag"], "--map needs --format"),
        (["--map", "--voxel=0"], "must be from 0.001"),
        (["--voxel=1"], "--map"),
        (["--start=2", "--end=1"], "must not be after"),
        (["--start=-1"], "negative"),
    ],
)
def test_invalid_selection_is_explained_and_writes_nothing(run, tmp_path, flags, expected):
    assert expected in get_error(run, tmp_path, *flags)
    assert list(tmp_path.iterdir()) == []
