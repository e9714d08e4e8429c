"""The wheel, installed outside the checkout. `LIDARSCOPE_WHEEL` names a finished wheel to test."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
from harness import BINARY, ROOT
from simulated_runs import SLICE_NANOS, START_NANOS, write_settings

STEP_COUNT = int(os.environ.get("LIDARSCOPE_STEP_COUNT", 200))


def build_wheel(directory):
    """Builds the wheel around an empty Rust program, since maturin would compile the server again."""
    shutil.copytree(ROOT / "python", directory / "python", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ["pyproject.toml", "LICENSE"]:
        shutil.copy(ROOT / name, directory)
    subprocess.run(
        ["cargo", "new", "-q", "--vcs=none", "--name=lidarscope", "server"], cwd=directory, check=True
    )
    subprocess.run(["cargo", "generate-lockfile", "-q"], cwd=directory / "server", check=True)
    maturin = Path(sys.executable).with_name("maturin")
    environment = {**os.environ, "CARGO_TARGET_DIR": directory / "target"}
    subprocess.run(
        [maturin, "build", "-q", "--profile=dev", "--out=."], cwd=directory, env=environment, check=True
    )
    return next(directory.glob("*.whl"))


@pytest.fixture(scope="module")
def run_python(tmp_path_factory):
    """Runs the Python of a new environment with the wheel and NumPy, without `PATH` or `LIDARSCOPE`."""
    directory = tmp_path_factory.mktemp("wheel")
    wheel = os.environ.get("LIDARSCOPE_WHEEL") or build_wheel(directory)
    venv.create(directory / "venv")
    python = directory / "venv" / "bin" / "python"
    install = ["--python", python, "install", "-q", "--no-index", "--no-deps", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    if "LIDARSCOPE_WHEEL" not in os.environ:
        shutil.copy(BINARY, python.with_name("lidarscope"))
    site_packages = next(directory.glob("venv/lib/*/site-packages"))
    for path in Path(np.__file__).parent.parent.glob("numpy*"):
        (site_packages / path.name).symlink_to(path)

    def run(*arguments):
        result = subprocess.run(
            [python, *map(str, arguments)], cwd=directory, env={}, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def test_wheel_is_typed_and_requires_numpy(run_python):
    script = "from importlib.metadata import *; print(requires('lidarscope'), *files('lidarscope'))"
    output = run_python("-c", script)
    assert "numpy" in output
    assert "lidarscope/py.typed" in output


def test_seeded_steps_give_no_stale_sample_and_repeat_bit_for_bit(run_python, tmp_path):
    script = shutil.copy(ROOT / "tests" / "stepping_scripts.py", tmp_path)
    settings_path = write_settings(tmp_path)
    first, second = (
        run_python(script, "server", settings_path, 7, STEP_COUNT).splitlines() for _ in range(2)
    )
    expected = [
        [str(index), str(START_NANOS + index * SLICE_NANOS), "0"] for index in range(1, STEP_COUNT + 1)
    ]
    assert [line.split()[:3] for line in first] == expected
    assert len({line.split()[-1] for line in first}) == STEP_COUNT
    assert first == second
