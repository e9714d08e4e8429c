"""Fixtures that start the binary, a mock AirSim server and Chromium."""

import os
import shutil

import pytest
from harness import Dashboard, View, wait_until
from mock_airsim import MockAirSim
from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--no-proxy-server",
]


@pytest.fixture
def dashboard(tmp_path):
    """Starts `lidarscope ARGUMENTS...` on a free port, and stops it after the test."""
    servers = []

    def start_dashboard(*arguments, **options):
        servers.append(Dashboard(arguments, tmp_path / f"lidarscope-{len(servers)}.log", **options))
        return servers[-1]

    yield start_dashboard
    for server in servers:
        server.stop()


@pytest.fixture
def mock_airsim():
    """Starts a `MockAirSim`, and stops it after the test."""
    simulators = []

    def start_mock(*arguments, **options):
        simulators.append(MockAirSim(*arguments, **options))
        return simulators[-1]

    yield start_mock
    for simulator in simulators:
        simulator.close()


@pytest.fixture
def live(mock_airsim, dashboard):
    """Starts a `MockAirSim` and `lidarscope connect FLAGS...`, and returns both once connected."""

    def start_connected(*flags, **options):
        simulator = mock_airsim(**options)
        server = dashboard("connect", simulator.address, *flags)
        wait_until(lambda: "connected to" in server.read_log(), "the connection")
        return simulator, server

    return start_connected


@pytest.fixture(scope="session")
def browser():
    executable_path = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    assert executable_path, "Chromium is not on PATH; install it, or set CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=CHROMIUM_FLAGS)


@pytest.fixture
def view(browser):
    """Opens a URL in a new browser context. The test fails if the page logs an error."""
    windows = []

    def open_view(*arguments, **options):
        windows.append(View(browser, *arguments, **options))
        return windows[-1]

    yield open_view
    for window in windows:
        window.page.context.close()
    assert [error for window in windows for error in window.errors] == []
