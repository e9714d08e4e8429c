"""Runs the programs in docs/recipes.md and docs/python.md as they are written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import BINARY, ROOT, TOOLS, run_cli
from simulated_runs import SLICE_NANOS, start_simulator, write_settings


def list_programs(heading, page="recipes.md"):
    section = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def run_program(interpreter, program, directory, *arguments, expected_status=0):
    search_path = os.pathsep.join(map(str, [Path(BINARY).parent, TOOLS / "slam" / "bin", os.environ["PATH"]]))
    # evo writes its settings to the home directory.
    environment = {**os.environ, "PATH": search_path, "PYTHONPATH": ROOT / "python", "HOME": directory}
    (directory / "program").write_text(program)
    command = [interpreter, "program", *map(str, arguments)]
    result = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=200
    )
    assert result.returncode == expected_status, result.stdout + result.stderr
    return result.stdout + result.stderr


def get_max_error_m(evo_output):
    print(evo_output[-300:])
    return float(re.search(r"^\s*max\s+(\S+)", evo_output, re.MULTILINE).group(1))


def test_kiss_icp_and_evo_read_a_40_m_loop_with_an_error_under_20_cm(tmp_path):
    flight, evaluation = list_programs("A SLAM data set")
    run_program(sys.executable, flight, tmp_path)
    assert get_max_error_m(run_program("sh", evaluation, tmp_path)) < 0.2
    positions_m = np.loadtxt(tmp_path / "loop" / "poses.txt")[:, 3::4]
    assert 40 < np.linalg.norm(np.diff(positions_m, axis=0), axis=1).sum() < 41
    assert np.linalg.norm(positions_m[-1] - positions_m[0]) < 1

    assert run_cli("export", "loop.mcap", "--output=bag", "--format=bag", cwd=tmp_path).returncode == 0
    evaluation = "kiss_icp_pipeline bag/lidar.bag --n-scans 20\n"
    evaluation += "evo_ape tum bag/poses.txt results/latest/lidar_poses_tum.txt"
    assert (
        get_max_error_m(run_program("sh", f"{evaluation} --align_origin --project_to_plane xy", tmp_path))
        < 0.2
    )


def test_reinforcement_learning_episodes_repeat(tmp_path):
    program = list_programs("A reinforcement-learning step")[0]
    first, second = (run_program(sys.executable, program, tmp_path) for _ in range(2))
    rewards = [float(line.split()[1]) for line in first.splitlines()]
    assert len(set(rewards)) == 3
    assert min(rewards) > 5
    assert first == second


def test_airsim_client_steps_and_the_drone_climbs(tmp_path):
    program = list_programs("A reinforcement-learning step")[1]
    with start_simulator(write_settings(tmp_path, ClockSpeed=5)) as simulator:
        output = run_program(TOOLS / "airsim" / "bin" / "python", program, tmp_path, simulator.get_rpc_port())
    rows = [line.split() for line in output.splitlines()]
    assert np.diff([int(row[0]) for row in rows]).tolist() == [SLICE_NANOS] * 9
    assert float(rows[-1][1]) - float(rows[0][1]) > 0.7


def test_ci_gate_passes_a_healthy_lidar_and_fails_a_slow_one(tmp_path):
    (program,) = list_programs("A CI gate")
    assert "Drone1.Lidar1" in run_program("sh", program, tmp_path)
    assert json.loads((tmp_path / "watch.json").read_text())
    (tmp_path / "slow").mkdir()
    assert "Hz" in run_program("sh", program, tmp_path / "slow", "--frame-rate=5", expected_status=1)


def test_first_example_of_the_python_page(tmp_path):
    (program,) = list_programs("Python", "python.md")
    assert "['intensity', 'ring', 'segmentation', 'time']" in run_program(sys.executable, program, tmp_path)
