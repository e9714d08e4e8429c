"""Deployment: the commands of docker-compose.yml, a non-loopback address, and a TLS proxy."""

import os
import re
import shutil
import socket
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest
import requests
from harness import BINARY, ROOT, TIMEOUT_S, run_cli, wait_until
from ruamel.yaml import YAML
from screen_helpers import wait_for_points, wait_for_samples
from test_files_page import download_link
from test_ros import UNSHARE_COMMAND
from websockets.exceptions import InvalidStatus

SERVICES = YAML(typ="safe").load(ROOT / "docker-compose.yml")["services"]
LIDAR = "Drone1.Lidar1"

# Debian installs ip and nginx in /usr/sbin, which is not on every user's PATH.
PATH = f"{os.environ['PATH']}:/usr/sbin"

# Resolves Docker's host names for the simulator container and for the host to loopback.
HOSTS_FILE = "127.0.0.1 localhost simulator host.docker.internal\n"

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        {location}
    }}
}}
"""

has_only_loopback = [name for _, name in socket.if_nameindex()] == ["lo"]
binds_every_interface = pytest.mark.skipif(
    not (has_only_loopback and "LIDARSCOPE_ISOLATED" in os.environ),
    reason="runs only in the network namespace created by the first test",
)


def test_wildcard_bind_tests_pass_in_a_loopback_only_namespace(tmp_path):
    (tmp_path / "hosts").write_text(HOSTS_FILE)
    setup_script = 'ip link set lo up && mount --bind "$0" /etc/hosts && exec "$@"'
    pytest_command = [
        sys.executable,
        "-m",
        "pytest",
        __file__,
        "-k",
        "isolated",
        "--basetemp",
        tmp_path / "inner",
    ]
    result = subprocess.run(
        [*UNSHARE_COMMAND, "sh", "-c", setup_script, tmp_path / "hosts", *pytest_command],
        env=os.environ | {"PATH": PATH, "LIDARSCOPE_ISOLATED": "1", "NO_PROXY": "*", "no_proxy": "*"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0 and "skipped" not in result.stdout, result.stdout + result.stderr


def is_healthy(service):
    kind, *command = SERVICES[service]["healthcheck"]["test"]
    assert kind == "CMD"
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.fixture
def compose_up(tmp_path):
    """Runs a service's command as Compose would, with `tmp_path` as its volume.

    The factory returns the process and its URL.
    """
    processes = []

    def start_service(service, **variables):
        mounts = [volume.split(":")[1] for volume in SERVICES[service].get("volumes", [])]
        command = [
            tmp_path
            if argument in mounts
            else re.sub(r"\$\{(\w+):-(.*)\}", lambda m: variables.get(m[1], m[2]), argument)
            for argument in SERVICES[service]["command"]
        ]
        environment = {
            name: variables[name] for name in SERVICES[service].get("environment", []) if name in variables
        }
        assert not is_healthy(service)
        processes.append(
            subprocess.Popen([BINARY, *command], env=environment, stdout=subprocess.PIPE, text=True)
        )
        wait_until(lambda: is_healthy(service), f"the health of {service}")
        return processes[-1], processes[-1].stdout.readline().split()[-1]

    yield start_service
    for process in processes:
        process.kill()
        process.communicate()


def request_json(method, path, token):
    headers = {"Authorization": f"Bearer {token}"}
    response = requests.request(method, f"http://localhost:8080{path}", headers=headers, timeout=TIMEOUT_S)
    assert response.ok, response.text
    return response.json()


def get_token(url):
    return parse_qs(urlsplit(url).query)["token"][0]


def test_compose_publishes_its_ports_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service["ports"]]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)


@binds_every_interface
def test_isolated_compose_services_show_a_cloud_and_write_a_complete_recording_to_the_volume(
    compose_up, view, tmp_path
):
    processes = {service: compose_up(service) for service in ["simulator", "dashboard"]}
    for service, (process, _) in processes.items():
        # Docker forwards a published port to the container's network address, not to its loopback.
        bound_addresses = {
            f"{c.laddr.ip}:{c.laddr.port}" for c in psutil.Process(process.pid).net_connections()
        }
        assert {f"0.0.0.0:{port.split(':')[-1]}" for port in SERVICES[service]["ports"]} <= bound_addresses

    process, url = processes["dashboard"]
    window = view(url)
    wait_for_points(window)
    request_json("POST", "/api/recording/start", get_token(url))
    wait_for_samples(window, 5)
    window.page.close()

    process.terminate()
    assert process.wait(TIMEOUT_S) == 0
    (recording,) = tmp_path.glob("*.mcap")
    result = run_cli("scan", recording)
    assert result.returncode == 0 and result.stdout and result.stderr == ""


@binds_every_interface
def test_isolated_dashboard_service_reads_airsim_on_the_host_and_uses_the_given_token(
    compose_up, mock_airsim
):
    assert "host.docker.internal:host-gateway" in SERVICES["dashboard"]["extra_hosts"]
    simulator = mock_airsim()
    airsim_address = simulator.address.replace("127.0.0.1", "host.docker.internal")
    _, url = compose_up("dashboard", AIRSIM=airsim_address, LIDARSCOPE_TOKEN="chosen")
    assert get_token(url) == "chosen"
    wait_until(
        lambda: any(sensor["header"]["valid"] for sensor in request_json("GET", "/api/sensors", "chosen"))
    )


@binds_every_interface
def test_isolated_non_loopback_address_generates_a_token_required_on_every_api_route(dashboard):
    server, other_server = (dashboard("--world", "room", listen="0.0.0.0:0") for _ in range(2))
    token = get_token(server.url)
    assert re.fullmatch("[0-9a-f]{32}", token) and token != get_token(other_server.url)

    bearer = {"Authorization": f"Bearer {token}"}
    paths = server.request("GET", "/api/openapi.json", headers=bearer).json()["paths"]
    routes = [(method, re.sub(r"\{\w+\}", LIDAR, path)) for path in paths for method in paths[path]]
    assert len(routes) > 15
    for method, path in [*routes, ("GET", "/"), ("GET", "/viewer_bg.wasm")]:
        for headers in [{}, {"Authorization": f"Bearer {get_token(other_server.url)}"}]:
            status = server.request(method, path, headers=headers).status_code
            assert status == (200 if path in ("/healthz", "/", "/viewer_bg.wasm") else 401), (method, path)

    with pytest.raises(InvalidStatus, match="401"):
        server.open_websocket("/ws")
    with server.open_websocket("/ws", additional_headers=bearer) as stream:
        assert stream.recv(TIMEOUT_S)
    assert token not in server.read_log()


@pytest.fixture
def proxy(tmp_path):
    """Starts nginx as a proxy for a dashboard, configured from docs/network.md. Returns the page's URL."""
    processes = []

    def start_proxy(server):
        block = re.search(r"```nginx\n(.*?)```", (ROOT / "docs" / "network.md").read_text(), re.DOTALL)[1]
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            port = reserved.getsockname()[1]
        location = block.replace("127.0.0.1:8080", server.address)
        (tmp_path / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, location=location))
        openssl_command = (
            "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
        )
        alt_name_flags = ["-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(
            [*openssl_command.split(), *alt_name_flags], cwd=tmp_path, check=True, capture_output=True
        )
        nginx = [shutil.which("nginx", path=PATH), "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]
        processes.append(subprocess.Popen(nginx))
        wait_until((tmp_path / "nginx.pid").exists, "nginx's start")
        return f"https://127.0.0.1:{port}/lidar/"

    yield start_proxy
    for process in processes:
        process.kill()
        process.wait()


def test_page_works_behind_a_tls_proxy_under_a_sub_path(dashboard, proxy, view):
    url = proxy(dashboard("--world", "room", "--token", "chosen"))
    window, requested_urls = view(f"{url}?token=chosen#tab=files", ignore_https_errors=True), []
    wait_for_points(window)
    window.page.on("request", lambda request: requested_urls.append(request.url))
    window.page.on("websocket", lambda stream: requested_urls.append(stream.url.split("?")[0]))
    window.page.reload()
    wait_for_points(window)
    wait_for_samples(window, 3)

    assert window.get_url().split("#")[0] == url
    stream_url = url.replace("https", "wss") + "ws"
    assert stream_url in requested_urls and all(
        requested_url.startswith((url, stream_url)) for requested_url in requested_urls
    )
    assert download_link(window, "Revolution as NPY").read_bytes().startswith(b"\x93NUMPY")
    assert window.page.context.cookies() == []
    assert window.page.evaluate("({...localStorage})") == {"lidarscope-token:/lidar/": "chosen"}

    # The dashboard does not know the prefix, which was the path of an earlier release's cookie.
    cookie = {"name": "lidarscope-8080", "value": "chosen", "domain": "127.0.0.1", "path": "/lidar"}
    window.page.context.add_cookies([{**cookie, "secure": True, "httpOnly": True}])
    window.page.reload()
    assert window.page.context.cookies() == []


def test_proxy_accepts_a_large_upload_only_with_the_token(dashboard, proxy, tmp_path):
    url = proxy(dashboard("--world", "room", "--token", "chosen"))
    options = {"verify": tmp_path / "cert.pem", "timeout": TIMEOUT_S}
    assert requests.post(f"{url}api/files?name=wall.xyz", b"1 2 3\n", **options).status_code == 401
    options["headers"] = {"Authorization": "Bearer chosen"}
    response = requests.post(f"{url}api/files?name=wall.xyz", b"1 2 3\n" * 400_000, **options)
    assert response.ok, response.text
