"""Several sources in one dashboard: simulators, an uploaded file, and names that collide."""

import io

import numpy as np
import pytest
from harness import wait_until
from mcap.reader import make_reader
from mock_airsim import LIDAR, make_room_points, make_settings
from recordings import RecordingBuilder, run_scan
from screen_helpers import get_drawn_point_count, select_option, wait_for_samples
from test_record import decode_topics, read_logged_samples

POINT_COUNTS = {"a": 500, "b": 1000}
CLOUD_TEXT = b"1 2 0\n3 4 0\n"


@pytest.fixture
def connect_pair(mock_airsim, dashboard):
    """Connects to two simulators with equal names, as `a` and `b`, and returns them and the dashboard."""

    def start_pair(*flags):
        simulators = {name: mock_airsim(make_room_points(count // 5)) for name, count in POINT_COUNTS.items()}
        server = dashboard(
            "connect", *[f"{name}={mock.address}" for name, mock in simulators.items()], *flags
        )
        for name in simulators:
            server.wait_for_samples(f"{name}.{LIDAR}", 3)
        return simulators, server

    return start_pair


def list_lidars(server):
    return [sensor for sensor in server.get_json("/api/sensors") if sensor["kind"] == "lidar"]


def list_logged_sequences(path, sensor_id):
    headers = [sample["header"] for sample in read_logged_samples(path)]
    return [header["sequence"] for header in headers if header["sensor_id"] == sensor_id]


def test_two_simulators_with_equal_names_are_listed_and_recorded(connect_pair, tmp_path):
    path = tmp_path / "run.mcap"
    simulators, server = connect_pair("--record", path)
    sources = server.get_json("/api/sources")
    assert [(source["id"], source["name"], source["link"]) for source in sources] == [
        (name, simulator.address, "connected") for name, simulator in simulators.items()
    ]
    assert server.get_json("/api/source") == sources[0]
    assert [(lidar["id"], lidar["source"], lidar["points"]) for lidar in list_lidars(server)] == [
        (f"{name}.{LIDAR}", name, count) for name, count in POINT_COUNTS.items()
    ]
    assert server.stop() == 0

    topics = decode_topics(path)
    for name, point_count in POINT_COUNTS.items():
        clouds = topics[f"/{name}/Drone1/Lidar1/points"]
        assert {(cloud.width, cloud.header.frame_id) for cloud in clouds} == {
            (point_count, f"{name}.{LIDAR}")
        }
        assert list_logged_sequences(path, f"{name}.{LIDAR}") == list(range(1, len(clouds) + 1))
        lines, _ = run_scan(path, "--sensor", f"{name}.{LIDAR}")
        assert [line["header"]["valid"] for line in lines] == [True] * len(clouds)
    assert {transform.child_frame_id for message in topics["/tf"] for transform in message.transforms} == {
        f"{name}.{frame}" for name in POINT_COUNTS for frame in ["Drone1/base_link", f"{LIDAR}_level"]
    }
    with open(path, "rb") as file:
        names = sorted(attachment.name for attachment in make_reader(file).iter_attachments())
    assert names == ["a.settings.json", "b.settings.json"]


def test_outage_of_one_simulator_leaves_the_counts_timeline_and_state_of_the_other(connect_pair):
    simulators, server = connect_pair()
    simulators["a"].close()
    wait_until(lambda: server.get_json("/api/sources")[0]["link"] == "reconnecting")
    lidar, source = server.wait_for_samples(f"b.{LIDAR}", 5), server.get_json("/api/sources")[1]
    assert (lidar["dropped"], lidar["header"]["valid"]) == (0, True)
    assert (source["link"], source["problem"]) == ("connected", None)

    rows = server.get_timeline()
    assert [row["kind"] for row in rows if row["sensor_id"] == f"b.{LIDAR}"] == ["connected", "valid"]
    assert {row["sensor_id"][:2] for row in rows if row["kind"] == "disconnected"} == {"a."}
    connections = [server.get_metric("source_connected", source=name) for name in "ab"]
    assert (connections, server.get_metric("connected")) == ([0, 1], 0)


def test_page_shows_both_simulators_and_the_outage_of_one(connect_pair, view):
    simulators, server = connect_pair()
    window = view(server.url)
    links = window.page.get_by_test_id("link")
    wait_until(lambda: links.all_inner_texts() == ["Connected", "Connected"])
    assert window.page.get_by_test_id("source").all_inner_texts() == [
        f"{name}: AirSim · {simulator.address}" for name, simulator in simulators.items()
    ]
    wait_until(lambda: get_drawn_point_count(window) == sum(POINT_COUNTS.values()))
    simulators["a"].close()
    wait_until(lambda: links.all_inner_texts() == ["Reconnecting", "Connected"])
    select_option(window, "Lidar", f"b.{LIDAR}")
    wait_for_samples(window, 5)
    assert window.get_text("status") == "valid"


def test_only_the_first_unnamed_source_has_no_prefix(mock_airsim, dashboard):
    address = mock_airsim().address
    server = dashboard("connect", f"a={address}", address, address)
    wait_until(lambda: len(list_lidars(server)) == 3)
    assert [lidar["id"] for lidar in list_lidars(server)] == [f"a.{LIDAR}", LIDAR, f"source3.{LIDAR}"]


@pytest.mark.parametrize("stem", [LIDAR, "front"])
def test_upload_with_the_name_or_id_of_a_live_lidar_does_not_replace_it(live, tmp_path, stem):
    path = tmp_path / "run.mcap"
    _, server = live("--sensor-id", f"{LIDAR}=front", "--record", path)
    server.wait_for_samples("front", 3)
    server.upload_file(f"{stem}.xyz", CLOUD_TEXT)
    assert [(lidar["id"], lidar["points"]) for lidar in list_lidars(server)] == [
        ("front", len(make_room_points())),
        (f"file.{stem}", 2),
    ]
    assert server.request("DELETE", "/api/files").ok
    assert [lidar["id"] for lidar in list_lidars(server)] == ["front"]
    last_sequence = server.wait_for_samples("front", 3)["header"]["sequence"]
    assert server.stop() == 0
    sequences = list_logged_sequences(path, "front")
    assert len(sequences) >= last_sequence and sequences == list(range(1, len(sequences) + 1))


@pytest.mark.parametrize("recorded_id", ["a", "Drone1.Lidar2"])
def test_uploaded_lidar_cannot_be_edited_in_the_simulator(dashboard, tmp_path, recorded_id):
    path = tmp_path / "run.mcap"
    recorder = dashboard("--world", "room", "--sensor-id", f"{LIDAR}={recorded_id}", "--record", path)
    recorder.wait_for_sensor(recorded_id)
    recorder.stop()
    server = dashboard("--world", "room")
    wait_until(lambda: server.get_json("/api/source")["link"] == "connected")
    server.upload_file(path.name, path.read_bytes())
    simulated_lidars = server.get_json("/api/sim")["lidars"]
    response = server.request("PATCH", f"/api/sensors/{recorded_id}", json={"lidar": {"Range": 5}})
    assert response.status_code == 409 and "built-in simulator" in response.json()["error"]
    assert server.get_json("/api/sim")["lidars"] == simulated_lidars


def test_editing_a_simulated_lidar_keeps_the_uploaded_file(dashboard):
    server = dashboard("--world", "room")
    server.wait_for_sensor(LIDAR)
    server.upload_file("cloud.xyz", CLOUD_TEXT)
    old_geometry = server.wait_for_sensor(LIDAR)["lidar"]["optics"]
    server.request_json("PATCH", f"/api/sensors/{LIDAR}", {"lidar": {"Range": 5}})
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["lidar"]["optics"] != old_geometry)
    assert [lidar["id"] for lidar in list_lidars(server)] == [LIDAR, "cloud"]


def test_lidars_whose_names_collide_have_their_own_ids_and_topics(live, tmp_path):
    config, path = make_settings(["Lidar-1", "Lidar_1"]), tmp_path / "run.mcap"
    for vehicle, lidar in [("A", "B.C"), ("A.B", "C")]:
        config["Vehicles"][vehicle] = make_settings([lidar])["Vehicles"]["Drone1"]
    _, server = live("--record", path, config=config)
    ids = ["A.B.C", "A.B.C_2", "Drone1.Lidar-1", "Drone1.Lidar_1"]
    assert [server.wait_for_sensor(sensor_id)["vehicle"] for sensor_id in ids[:2]] == ["A", "A.B"]
    for sensor_id in ids:
        server.wait_for_sensor(sensor_id)
    assert server.stop() == 0 and 'the second gets "A.B.C_2"' in server.read_log()

    topics = {topic: clouds for topic, clouds in decode_topics(path).items() if topic.endswith("/points")}
    assert sorted(sorted({cloud.header.frame_id for cloud in clouds}) for clouds in topics.values()) == [
        [sensor_id] for sensor_id in ids
    ]
    assert {line["header"]["sensor_id"] for line in run_scan(path)[0] if line["ranges"]} == set(ids)


def test_recorded_topics_with_the_same_default_id_are_separate_sensors(dashboard, tmp_path):
    builder = RecordingBuilder(2)
    builder.add_point_cloud2("/front/points", 0, [[1, 0, 0]])
    builder.add_point_cloud2("/front.points", 0, [[1, 0, 0], [2, 0, 0]])
    builder.write_mcap(tmp_path / "run.mcap")
    lidars = list_lidars(dashboard("open", tmp_path / "run.mcap"))
    assert sorted(lidar["points"] for lidar in lidars) == [1, 2]


def test_history_releases_the_frames_of_replaced_uploads(dashboard, tmp_path):
    np.save(cloud := io.BytesIO(), np.ones((4_000_000, 3), "f4"))
    (tmp_path / "first.xyz").write_bytes(CLOUD_TEXT)
    server = dashboard("open", tmp_path / "first.xyz")
    with server.open_websocket("/ws?history=1&samples=0", max_queue=None) as page:
        page.recv()
        for index in range(24):
            server.upload_file(f"cloud{index}.npy", cloud.getvalue())
        assert server.get_metric("clients") == 1
    server.assert_memory_bounded()
