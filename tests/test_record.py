"""Recording the built-in simulator, reading the file with other libraries, and replaying it."""

import csv
import io
import json
import resource
import signal
from collections import defaultdict

import numpy as np
import pytest
from harness import run_cli, wait_until
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from recordings import RecordingBuilder, run_scan
from rosbags.highlevel import AnyReader

LIDAR = "Drone1.Lidar1"


@pytest.fixture
def settings_path(tmp_path):
    """Writes settings for a lidar whose revolution spans several slices, and returns the path."""
    lidar = {"SensorType": 6, "Enabled": True, "RotationsPerSecond": 4, "PointsPerSecond": 40000, "Z": -0.3}
    lidar |= {"VerticalFOVUpper": 10, "VerticalFOVLower": -10, "DataFrame": "SensorLocalFrame"}
    drone = {"VehicleType": "SimpleFlight", "Sensors": {"Lidar1": lidar}}
    path = tmp_path / "settings.json"
    path.write_text(
        json.dumps({"SettingsVersion": 1.2, "SimMode": "Multirotor", "Vehicles": {"Drone1": drone}})
    )
    return path


@pytest.fixture
def start_recorder(dashboard, settings_path, tmp_path):
    def start_recording(*flags, **options):
        path = tmp_path / "run.mcap"
        return dashboard(
            "--world", "room", "--settings", settings_path, "--record", path, *flags, **options
        ), path

    return start_recording


def decode_topics(path):
    """Returns the decoded messages of each topic, after verifying every checksum."""
    topics = defaultdict(list)
    with open(path, "rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert reader.get_header().profile == "ros2" and reader.get_summary().chunk_indexes
        for _, channel, _, message in reader.iter_decoded_messages():
            topics[channel.topic].append(message)
    return topics


def read_logged_samples(path):
    entries = [json.loads(message.data) for message in decode_topics(path)["/lidarscope/log"]]
    return [entry["sample"] for entry in entries if "sample" in entry]


def get_stamp_nanos(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def get_timeline(server):
    rows = csv.DictReader(io.StringIO(server.request("GET", "/api/timeline.csv").text))
    keys = ["kind", "count", "first_sequence", "last_sequence"]
    return [[row[key] for key in keys] for row in rows if row["sensor_id"] == LIDAR]


def test_third_party_readers_get_the_exact_points_scans_and_poses(start_recorder):
    server, path = start_recorder()
    samples = server.subscribe(LIDAR, "&points=1")
    live_samples = [next(samples) for _ in range(12)]
    assert server.stop() == 0

    topics = decode_topics(path)
    clouds = {get_stamp_nanos(message): message for message in topics["/Drone1/Lidar1/points"]}
    scans = {get_stamp_nanos(message): message for message in topics["/Drone1/Lidar1/scan"]}
    for sample in live_samples:
        stamp = int(sample["header"]["timestamp_nanos"])
        rows = np.frombuffer(clouds[stamp].data, "u1").reshape(-1, clouds[stamp].point_step)
        assert rows[:, :12].tobytes() == np.float32(sample["points"]).tobytes()
        ranges, expected = np.float32(scans[stamp].ranges), np.array(sample["scan"]["ranges"], "f4")
        assert np.array_equal(np.where(np.isfinite(ranges), ranges, np.nan), expected, equal_nan=True)
    assert topics["/Drone1/imu"][0].linear_acceleration.z == pytest.approx(9.8, abs=3)
    assert topics["/Drone1/odom"][0].child_frame_id == "Drone1/base_link"
    mounts = {transform.child_frame_id: transform for transform in topics["/tf_static"][-1].transforms}
    assert mounts[LIDAR].transform.translation.z == pytest.approx(0.3)

    with open(path, "rb") as file:
        attachment = next(make_reader(file).iter_attachments())
    assert json.loads(attachment.data)["Vehicles"]["Drone1"]["Sensors"]["Lidar1"]["RotationsPerSecond"] == 4

    # rosbags decodes with the schemas in the file. Reserialising a message must give the same bytes.
    with AnyReader([path]) as reader:
        assert {connection.topic for connection in reader.connections} == set(topics)
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            assert bytes(reader.typestore.serialize_cdr(message, connection.msgtype)) == bytes(data)


def test_replay_has_the_same_headers_counts_scans_and_timeline(start_recorder, dashboard):
    server, path = start_recorder("--angle-step", 2)
    samples = server.subscribe(LIDAR)
    live_samples = [next(samples) for _ in range(5)]
    server.request_json("POST", "/api/sim/stall")
    live_samples += [next(samples) for _ in range(8)]
    server.request_json("PATCH", f"/api/sensors/{LIDAR}", {"scan": {"reduce": "mean"}})
    live_samples += [next(samples) for _ in range(5)]
    server.request("POST", f"/api/sensors/{LIDAR}/stop")
    last_header = server.request_json("POST", f"/api/sensors/{LIDAR}/sample")
    live_timeline = get_timeline(server)
    assert server.stop() == 0
    assert live_samples[-1]["dropped"] >= 9 and {"dropped", "stopped"} <= {row[0] for row in live_timeline}

    lines = {line["header"]["sequence"]: line for line in run_scan(path)[0]}
    assert list(lines) == list(range(1, last_header["sequence"] + 1))
    for sample in live_samples:
        line = lines[sample["header"]["sequence"]]
        assert line == {"header": sample["header"], "dropped": sample["dropped"], **sample["scan"]}
    assert len(run_scan(path, "--angle-step", 10)[0][0]["ranges"]) == 36

    replay = dashboard("open", path, "--paused", "--speed", 2)
    replayed = replay.subscribe(LIDAR)
    replay.request_json("PATCH", "/api/playback", {"playing": True})
    replayed_by_sequence = {}
    while last_header["sequence"] not in replayed_by_sequence:
        sample = next(replayed)
        replayed_by_sequence[sample["header"]["sequence"]] = {**sample, "missed": 0}
    common_samples = [
        sample for sample in live_samples if sample["header"]["sequence"] in replayed_by_sequence
    ]
    assert len(common_samples) > 10 and all(
        replayed_by_sequence[s["header"]["sequence"]] == {**s, "missed": 0} for s in common_samples
    )
    # The `--paused` start adds an event, which splits the first run of valid samples.
    assert get_timeline(replay)[2:] == live_timeline[1:]

    replay.request_json("PATCH", "/api/playback", {"playing": False, "position_seconds": 0})
    assert "dropped" not in [row[0] for row in get_timeline(replay)]
    replay.request_json("PATCH", "/api/playback", {"position_seconds": 999})
    assert get_timeline(replay) == live_timeline


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_a_complete_indexed_file(stop_signal, start_recorder):
    server, path = start_recorder()
    last_sequence = server.wait_for_sensor(LIDAR, lambda sensor: sensor["header"]["sequence"] >= 5)["header"][
        "sequence"
    ]
    server.process.send_signal(stop_signal)
    assert server.process.wait(40) == 0
    sequences = [
        s["header"]["sequence"] for s in read_logged_samples(path) if s["header"]["sensor_id"] == LIDAR
    ]
    assert len(sequences) >= last_sequence and sequences == list(range(1, len(sequences) + 1))
    assert json.loads(run_cli("info", "--json", path).stdout)["warnings"] == []


def test_sigkill_loses_at_most_the_last_second(start_recorder, dashboard):
    server, path = start_recorder()
    samples = server.subscribe(LIDAR)
    last_header = [next(samples) for _ in range(23)][-1]["header"]
    server.process.kill()
    server.process.wait()
    replay = dashboard("open", path, "--speed", 10)
    wait_until(lambda: not replay.get_json("/api/files")["playback"]["playing"], "the end of the replay")
    assert (
        replay.wait_for_sensor(LIDAR)["header"]["timestamp_seconds"] >= last_header["timestamp_seconds"] - 1
    )
    assert "not closed" in " ".join(replay.get_json("/api/source")["warnings"])


def test_existing_file_is_replaced_only_with_overwrite(start_recorder, tmp_path):
    (tmp_path / "run.mcap").write_text("precious")
    result = run_cli("--record", tmp_path / "run.mcap", "--listen", "127.0.0.1:0")
    assert result.returncode == 1 and "--overwrite" in result.stderr
    assert (tmp_path / "run.mcap").read_text() == "precious"

    server, path = start_recorder("--overwrite")
    server.wait_for_sensor(LIDAR)
    server.stop()
    original_bytes = path.read_bytes()
    assert read_logged_samples(path)
    assert run_cli("open", path, "--record", path, "--overwrite").returncode == 1
    assert path.read_bytes() == original_bytes


def test_failed_start_preserves_the_existing_file(tmp_path):
    path = tmp_path / "old.mcap"
    path.write_text("precious")
    result = run_cli("--record", path, "--overwrite", "--ros1", "nonsense://", "--listen", "127.0.0.1:0")
    assert result.returncode == 1
    assert (path.read_text(), list(tmp_path.iterdir())) == ("precious", [path])


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))


def test_full_disk_is_reported_and_every_sample_is_counted(start_recorder, tmp_path):
    server, path = start_recorder(preexec_fn=limit_file_size, cwd=tmp_path)
    wait_until(
        lambda: server.get_json("/api/files")["recording"]["unwritten"] > 20, "more than 20 unwritten samples"
    )
    for sensor in server.get_json("/api/sensors"):
        server.request("POST", f"/api/sensors/{sensor['id']}/stop")
    status = server.request_json("POST", "/api/recording/stop")
    assert "File too large" in status["problem"]
    produced_count = sum(sensor["header"]["sequence"] for sensor in server.get_json("/api/sensors"))
    assert status["samples"] + status["unwritten"] == produced_count
    assert len(run_scan(path)[0]) >= 5
    server.request_json("POST", "/api/recording/start")
    assert server.stop() == 1 and f"lacks {status['unwritten']}" in server.read_log()


def test_api_records_to_new_files_and_serves_the_latest(dashboard, tmp_path):
    server = dashboard("--world", "room", "--record-dir", tmp_path)
    names = []
    for _ in range(2):
        names.append(server.request_json("POST", "/api/recording/start")["file"])
        assert server.request("POST", "/api/recording/start").status_code == 409
        wait_until(lambda: server.get_json("/api/files")["recording"]["samples"] > 10)
        status = server.request_json("POST", "/api/recording/stop")
        assert status["samples"] == len(read_logged_samples(tmp_path / names[-1]))
    assert names[0] != names[1]
    assert server.request("GET", "/api/recording/file").content == (tmp_path / names[1]).read_bytes()


def test_recording_is_served_in_ranges(start_recorder):
    server, path = start_recorder()
    server.wait_for_sensor(LIDAR)
    server.request_json("POST", "/api/recording/stop")
    content = path.read_bytes()

    def request_range(byte_range):
        return server.request("GET", "/api/recording/file", headers={"Range": f"bytes={byte_range}"})

    response = request_range("100-199")
    assert (response.status_code, response.content) == (206, content[100:200])
    assert response.headers["content-range"] == f"bytes 100-199/{len(content)}"
    assert request_range("-8").content == content[-8:]
    assert request_range(f"{len(content)}-").status_code == 416


def test_timestamps_beyond_the_ros_range_share_one_recorded_offset(dashboard, tmp_path):
    """The source bag has the timestamps of a car at ClockSpeed 2, which only ROS 1 can represent."""
    builder, path = RecordingBuilder(1), tmp_path / "run.mcap"
    for tick in range(3):
        builder.add_point_cloud2("/car", tick, [[1, 2, 0]])
        builder.entries[-1][2].header.stamp.sec = 3_600_000_000 - 2**32
    builder.write_bag(tmp_path / "car.bag")
    server = dashboard("open", tmp_path / "car.bag", "--record", path)
    server.wait_for_sensor("car", lambda sensor: sensor["header"]["sequence"] == 3)
    server.stop()

    with open(path, "rb") as file:
        (clock,) = [
            metadata for metadata in make_reader(file).iter_metadata() if metadata.name == "lidarscope.clock"
        ]
    offset, topics = int(clock.metadata["stamp_offset_nanos"]), decode_topics(path)
    expected_stamps = [3_600_000_000 * 10**9 + tick * 10**8 for tick in range(3)]
    for stamped_messages in [
        topics["/car/points"],
        topics["/car/scan"],
        [transform.transforms[0] for transform in topics["/tf"]],
    ]:
        assert [get_stamp_nanos(message) + offset for message in stamped_messages] == expected_stamps
    assert [int(line["header"]["timestamp_nanos"]) for line in run_scan(path)[0]] == expected_stamps
