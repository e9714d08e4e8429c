"""A map past its limit of 10 million exact points is thinned, and every interface says so."""

import io

import numpy as np
from harness import wait_until


def test_thinned_map_keeps_its_oldest_part_and_states_its_voxel_size(dashboard, view, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    np.save(frames / "0.npy", np.full((1000, 3), -20.01, "f4"))
    np.save(frames / "1.npy", np.ones((1_000_000, 3), "f4"))
    for index in range(2, 12):
        (frames / f"{index}.npy").hardlink_to(frames / "1.npy")
    np.save(frames / "12.npy", np.full((10, 3), 2, "f4"))
    server = dashboard("open", frames, "--map", "--paused")
    path = "/api/sensors/frames/map.npy"
    assert "x-lidarscope-voxel-size" not in server.request("GET", path).headers
    assert server.get_json("/api/files")["map_voxel_size"] is None

    server.request_json("PATCH", "/api/playback", {"playing": True})
    wait_until(lambda: not server.get_json("/api/files")["playback"]["playing"])
    response = server.request("GET", path)
    assert response.headers["x-lidarscope-voxel-size"] == "0.05"
    assert 'filename="frames-map-thinned-0.05m.npy"' in response.headers["content-disposition"]
    xs = np.load(io.BytesIO(response.content))[:, 0]
    assert [np.count_nonzero(mask) for mask in (xs < -20, xs == 1, xs == 2)] == [1, 9_000_001, 10]
    assert server.get_json("/api/files")["map_voxel_size"] == 0.05
    server.assert_memory_bounded()
    assert "voxels of 0.05 m" in view(f"{server.url}#tab=files").get_text("map-thinned")
