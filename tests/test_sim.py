"""The simulator's commands and routes, tested through the binary."""

import json
import socket

import numpy as np
import pytest
from harness import run_cli, wait_until
from pytest import approx

LIDAR = "Drone1.Lidar1"

WORLD = """<sdf version="1.9"><world name="yard">
  <include><uri>model://ground_plane</uri></include>
  <include><uri>model://absent</uri></include>
  <model name="crate"><pose degrees="true">3 0 0.5 0 0 90</pose><link name="link">
    <collision name="box"><geometry><box><size>1 1 1</size></box></geometry><laser_retro>77</laser_retro>
      <surface><friction><ode><mu>0.1</mu><mu2>0.1</mu2></ode></friction></surface></collision>
  </link></model>
  <model name="post"><static>true</static><pose>0 0 0.8 0 0 0</pose><link name="link">
    <sensor name="laser" type="ray"><update_rate>5</update_rate><ray>
      <scan><horizontal>
        <samples>181</samples><min_angle>0</min_angle><max_angle>1.570796327</max_angle>
      </horizontal></scan>
      <range><min>0.1</min><max>10</max></range>
    </ray></sensor>
  </link></model>
</world></sdf>"""


@pytest.fixture
def world_path(tmp_path):
    path = tmp_path / "yard.world"
    path.write_text(WORLD)
    return path


def test_info_lists_the_collisions_and_missing_includes_of_a_world(world_path):
    info = json.loads(run_cli("info", world_path, "--json").stdout)
    assert (info["kind"], info["gravity"]) == ("world", [0, 0, -9.8])
    crate = info["collisions"][1]
    assert (crate["name"], crate["position"]) == ("crate::link::box", [3, 0, 0.5])
    assert crate["orientation"] == approx([0, 0, 0.5**0.5, 0.5**0.5])
    assert info["warnings"] == ["includes not found: model://absent"]


def test_package_resources_are_found_nearby_or_through_the_environment(tmp_path):
    mesh = "<mesh><uri>file://models/shelf/shelf.obj</uri></mesh>"
    link = f"<link name='l'><collision name='c'><geometry>{mesh}</geometry></collision></link>"
    world = "<sdf version='1.6'><world name='w'><include><uri>model://shelf</uri></include></world></sdf>"
    files = {
        "package/models/shelf/model.sdf": f"<sdf version='1.6'><model name='shelf'>{link}</model></sdf>",
        "package/models/shelf/shelf.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 2 4\n",
        "package/worlds/store/near.world": world,
        "other/a/b/far.world": world,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    model_path = {"GAZEBO_MODEL_PATH": "package/models"}
    for name, environment, expected_warning_count in [
        ("package/worlds/store/near.world", {}, 0),
        ("package/models/shelf", {}, 0),
        ("other/a/b/far.world", model_path | {"GAZEBO_RESOURCE_PATH": "package"}, 0),
        ("other/a/b/far.world", model_path, 2),
    ]:
        info = json.loads(run_cli("info", "--json", name, cwd=tmp_path, env=environment).stdout)
        assert (info["collisions"][0]["name"], len(info["warnings"])) == (
            "shelf::l::c",
            expected_warning_count,
        )


def test_physics_applies_a_force_after_the_settle_time(world_path):
    result = run_cli("physics", world_path, "--seconds", 3, "--settle", 2, "--force", "crate=2.98,0,0")
    crate = json.loads(result.stdout)["models"]["crate"]
    assert crate["linear_velocity"] == approx([2, 0, 0], abs=1e-6)
    assert crate["position"] == approx([4, 0, 0.5], abs=0.002)


@pytest.mark.parametrize(
    ("text", "flags", "expected_message"),
    [
        (WORLD.replace("3 0 0.5", "3 NaN 0.5"), [], "yard.world, line 4, <pose>: NaN is not a finite number"),
        (WORLD[:200], [], "yard.world, line 4, <"),
        (WORLD, ["--force", "barrel=1,0,0"], 'no model named "barrel"'),
        (WORLD, ["--torque", "post=0,0,1"], '"post" is static'),
        (WORLD, ["--force", "crate=1,0"], "three numbers"),
        (WORLD, ["--force", "crate=1e12,0,0"], '"crate" exceeded the speed limit'),
    ],
)
def test_invalid_physics_input_is_reported(world_path, text, flags, expected_message):
    world_path.write_text(text)
    result = run_cli("physics", world_path, "--seconds", 1, *flags)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert expected_message in result.stderr


def test_rpc_port_in_use_error_names_the_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        result = run_cli("sim", "--rpc", address, "--listen", "127.0.0.1:0", "--no-open")
    assert result.returncode != 0
    assert f"cannot serve AirSim's RPC on {address}" in result.stderr


def test_sdf_lidar_reaches_the_dashboard_with_the_correct_orientation(dashboard, world_path):
    server = dashboard("sim", "--world", world_path, "--rpc", "127.0.0.1:0")
    assert server.wait_for_sensor("post.laser")["configured_rate_hz"] == 5
    scan = server.get_json("/api/sensors/post.laser/scan")
    assert np.degrees([scan["angle_min"], scan["angle_max"]]) == approx([0, 90], abs=0.01)
    assert (scan["ranges"][0], scan["intensities"][0], scan["ranges"][20]) == (approx(2.5), 77, None)
    assert "model://absent" in server.read_log()
    assert server.request("PATCH", "/api/sensors/post.laser", json={"lidar": {"Range": 1}}).status_code == 400


def test_demo_scan_has_a_range_in_most_beams(dashboard):
    server = dashboard()
    assert server.wait_for_sensor(LIDAR)["points"] > 40_000
    ranges = server.get_json(f"/api/sensors/{LIDAR}/scan")["ranges"]
    assert sum(distance is not None for distance in ranges) > 0.9 * 360


def test_scan_of_a_landed_drone_shows_the_walls_and_not_the_floor(dashboard):
    server = dashboard("sim", "--world", "room", "--rpc", "127.0.0.1:0")
    server.wait_for_sensor(LIDAR)
    ranges = server.get_json(f"/api/sensors/{LIDAR}/scan")["ranges"]
    assert (ranges[180], ranges[270]) == (approx(4, abs=0.001), approx(6, abs=0.001))


def test_each_fault_updates_its_own_counter(dashboard):
    server = dashboard("--world", "room")
    dropped_before = server.wait_for_sensor(LIDAR)["dropped"]
    server.request_json("POST", "/api/sim/stall")
    server.wait_for_sensor(LIDAR, lambda sensor: sensor["dropped"] >= dropped_before + 9)

    server.wait_for_sensor("Drone1.Odometry")
    odometry = server.subscribe("Drone1.Odometry")
    next(odometry)
    server.request_json("POST", "/api/sim/teleport")
    assert any(next(odometry)["header"]["status"] == "teleport_detected" for _ in range(200))


@pytest.mark.parametrize("flags", [("--frame-rate", 5), ("--link-delay", 300), ("--stall-every", 1.5)])
def test_fault_flag_drops_samples(dashboard, flags):
    sensor = dashboard("--world", "room", *flags).wait_for_sensor(
        LIDAR, lambda s: s["header"]["sequence"] >= 20
    )
    assert sensor["dropped"] >= 9


def test_fault_flags_and_keys_are_equivalent(dashboard):
    server = dashboard("--world", "room", "--cast-time", 20, "--vehicle-timing", "--fault-lidar", LIDAR)
    faults = {"cast_time_ms": 20, "vehicle_timing": True, "lidar": LIDAR}
    assert server.get_json("/api/sim")["faults"].items() >= faults.items()
    cleared = server.request_json("PATCH", "/api/sim", {"faults": dict.fromkeys(faults)})["faults"]
    assert not any(cleared.values())
    assert server.request_json("PATCH", "/api/sim", {"faults": faults})["faults"].items() >= faults.items()
    response = server.request("PATCH", "/api/sim", json={"faults": {"lidar": "Lidar1"}})
    assert (response.status_code, LIDAR in response.json()["error"]) == (400, True)


def test_info_identifies_formula_student_settings(tmp_path):
    lidar = {"SensorType": 6, "Enabled": True, "NumberOfLasers": 1, "PointsPerScan": 500}
    sensors = {"Lidar": lidar, "GSS": {"SensorType": 7, "Enabled": True}}
    path = tmp_path / "settings.json"
    path.write_text(json.dumps({"SettingsVersion": 1.2, "Vehicles": {"FSCar": {"Sensors": sensors}}}))
    output = run_cli("info", path).stdout
    assert output.startswith("Formula Student")
    assert "cosys" not in output.lower()


def test_teleport_flag_causes_detected_teleports(dashboard):
    server = dashboard("--world", "room", "--teleport-every", 1)
    server.wait_for_sensor("Drone1.Odometry")
    odometry = server.subscribe("Drone1.Odometry")
    assert any(next(odometry)["header"]["status"] == "teleport_detected" for _ in range(200))


@pytest.mark.parametrize("route", ["/api/sensors/Drone1.Lidar1", "/api/sim/vehicles/Drone1/lidars/Lidar1"])
def test_cloud_position_is_unchanged_when_its_data_frame_is_edited(dashboard, tmp_path, route):
    lidar = {"SensorType": 6, "Enabled": True, "X": 1, "Z": -1, "PointsPerSecond": 3200}
    drone = {"VehicleType": "SimpleFlight", "Sensors": {"Lidar1": lidar}}
    path = tmp_path / "settings.json"
    path.write_text(json.dumps({"SimMode": "Multirotor", "Vehicles": {"Drone1": drone}}))
    server = dashboard("sim", "--world", "room", "--settings", path, "--rpc", "127.0.0.1:0")
    server.wait_for_sensor(LIDAR)
    clouds = (sample for sample in server.subscribe(LIDAR, "&points=1") if sample.get("points"))
    floor_heights_m = []
    for frame in ["SensorLocalFrame", "VehicleInertialFrame"] * 3:
        floor_heights_m += [min(next(clouds)["points"][2::3]) for _ in range(4)]
        changes = {"DataFrame": frame}
        server.request_json("PATCH", route, {"lidar": changes} if "sensors" in route else changes)
    assert floor_heights_m == approx([floor_heights_m[0]] * 24, abs=0.01)


def test_edited_lidar_changes_the_cloud_and_can_be_saved(dashboard, tmp_path):
    server = dashboard("--world", "room")
    server.wait_for_sensor(LIDAR)
    server.request_json(
        "PATCH", f"/api/sensors/{LIDAR}", {"lidar": {"NumberOfChannels": 16, "PointsPerSecond": 16_000}}
    )
    server.request_json("PATCH", "/api/sim/vehicles/Drone1/lidars/Second", {"PointsPerSecond": 32_000})
    server.wait_for_sensor(LIDAR, lambda sensor: sensor["points"] == 1632)
    server.wait_for_sensor("Drone1.Second", lambda sensor: sensor["points"] == 3264)

    saved_path = tmp_path / "settings.json"
    saved_path.write_text(server.request("GET", "/api/sim/settings.json").text)
    lidars = json.loads(run_cli("info", saved_path, "--json").stdout)["lidars"]
    assert [(lidar["channels"], lidar["points_per_second"]) for lidar in lidars] == [
        (16, 16_000),
        (16, 32_000),
    ]


def test_api_selects_a_built_in_world_but_not_a_file(dashboard, world_path):
    server = dashboard("--world", "room")
    assert server.request("PATCH", "/api/sim", json={"world": str(world_path)}).status_code == 404
    assert server.request_json("PATCH", "/api/sim", {"world": "bitmask"})["world"] == "bitmask"
    server.wait_for_sensor("Lab.Lidar")

    # Once its bitmask includes the shelf's bit, the ball rests on the shelf instead of falling through.
    ball = next(body for body in server.get_json("/api/sim")["bodies"] if body["name"] == "E_0x08")
    path = f"/api/sim/collisions/{ball['collision']}"
    wait_until(lambda: server.get_json(path)["state"]["position"][2] == approx(0.45, abs=0.001))
    server.request_json("PATCH", path, {"collide_bitmask": 4})
    wait_until(lambda: server.get_json(path)["state"]["position"][2] == approx(2, abs=0.0001))
    picked = server.request_json("POST", "/api/sim/pick", {"origin": [3.1, 2, 9], "direction": [0, 0, -1]})
    assert picked["name"] == "E_0x08::link::collision"
    assert "kp is -1" in server.request("PATCH", path, json={"kp": -1}).json()["error"]
