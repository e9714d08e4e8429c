"""Access control and client limits of the dashboard."""

import contextlib
import http.server
import re
import threading
from urllib.parse import urljoin

import pytest
from harness import run_cli, wait_until
from mock_airsim import LIDAR
from screen_helpers import click_button, wait_for_points, wait_for_samples
from test_files_page import download_link, get_serious_violations
from websockets.exceptions import ConnectionClosed, InvalidStatus

TOKEN = "s3cret &;/é+~'%41点"
TOKEN_LABEL = "Token, or the URL that lidarscope printed"


class RecordingHandler(http.server.BaseHTTPRequestHandler):
    """Serves an empty page, and appends each request's path and headers to `server.requests`."""

    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


@pytest.fixture
def other_server():
    """An unrelated service on another port of the dashboard's host."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def submit_token(window, token):
    window.page.get_by_label(TOKEN_LABEL).fill(token)
    click_button(window, "Connect")


def wait_for_prompt(page, text):
    page.get_by_role("dialog", name="Login").get_by_text(text).wait_for()


def wait_for_connection(page):
    page.get_by_test_id("link").get_by_text("Connected", exact=True).wait_for()
    page.get_by_role("dialog", name="Login").wait_for(state="hidden")


def close_ignoring_rejections(window):
    """Closes `window`, and discards the console errors for 401 responses and for a stopped server."""
    window.page.context.close()
    pattern = "status of 401|WebSocket connection|ERR_CONNECTION|ERR_EMPTY_RESPONSE"
    window.errors[:] = [error for error in window.errors if not re.search(pattern, error)]


def get_websocket_status(server, path="/ws", **options):
    try:
        with server.open_websocket(path, **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


def test_foreign_origins_and_hosts_are_rejected(live):
    _, server = live("--allow-origin", "https://friend.example/")
    port = server.address.split(":")[1]
    for headers, expected_status in [
        ({}, 200),
        ({"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}, 200),
        ({"Host": f"[::1]:{port}"}, 200),
        ({"Origin": "https://friend.example"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": f"rebound.example:{port}", "Origin": f"http://rebound.example:{port}"}, 403),
        ({"Host": f"localhost.rebound.example:{port}"}, 403),
    ]:
        assert server.request("GET", "/api/sensors", headers=headers).status_code == expected_status, headers
    allowed_headers = {"Origin": "https://friend.example"}
    assert (
        server.request("GET", "/metrics", headers=allowed_headers).headers["Access-Control-Allow-Origin"]
        == allowed_headers["Origin"]
    )
    assert server.request("POST", f"/api/sensors/{LIDAR}/stop", headers=allowed_headers).status_code == 403
    assert get_websocket_status(server, origin="https://other.example") == 403
    assert get_websocket_status(server, origin=f"http://{server.address}") == 101


@pytest.mark.parametrize("flag_value", ["file://", "FILE:///"])
def test_file_origin_can_be_allowed(flag_value, live):
    _, server = live("--allow-origin", flag_value)
    for origin, expected_status in [("file://", 101), ("null", 403), ("file://host", 403)]:
        assert get_websocket_status(server, origin=origin) == expected_status, origin
    assert server.request("POST", "/api/tickets", headers={"Origin": "file://"}).status_code == 403


def test_cross_origin_page_in_a_browser_can_neither_read_nor_post(live, browser, other_server):
    _, server = live()
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"http://localhost:{other_server.server_port}/")
        request_script = """async ([address, id]) => {
            await fetch(`http://${address}/api/sensors/${id}/stop`, {method: 'POST', mode: 'no-cors'});
            const socket = new WebSocket(`ws://${address}/ws`);
            return new Promise(done => {
                socket.onmessage = () => done('read');
                socket.onerror = () => done('refused');
            });
        }"""
        assert page.evaluate(request_script, [server.address, LIDAR]) == "refused"
    assert server.wait_for_sensor(LIDAR)["running"]


def test_token_is_required_on_every_route_except_healthz_and_assets_and_is_not_logged(live):
    _, server = live("--token", TOKEN)
    paths = server.request("GET", "/api/openapi.json", params={"token": TOKEN}).json()["paths"]
    assert len(paths) > 10
    for path, methods in {**paths, "/": ["get"], "/viewer.js": ["get"], "/nothing": ["get"]}.items():
        for method in methods:
            status = server.request(
                method, path.replace("{id}", LIDAR), params={"token": "wrong"}
            ).status_code
            assert status == (200 if path in ("/healthz", "/", "/viewer.js") else 401), path
    assert get_websocket_status(server) == 401
    assert get_websocket_status(server, "/ws?" + server.url.split("?")[1]) == 101
    assert "s3cret" not in server.read_log()


def test_bearer_token_is_accepted_with_any_host_header(live):
    _, server = live("--token", "abc")
    for token, expected_status in [("abc", 200), ("ab", 401), ("abcd", 401)]:
        headers = {"Authorization": f"Bearer {token}", "Host": "robot.example"}
        assert server.request("GET", "/metrics", headers=headers).status_code == expected_status
    assert run_cli("watch", server.url, "--for", "1s").returncode == 0
    assert "--token" in run_cli("watch", f"http://{server.address}", "--for", "1s").stderr


def test_token_is_removed_from_the_url_and_view_settings_are_kept(live, view):
    _, server = live("--token", TOKEN)
    window = view(server.url + "#colour=x")
    wait_until(lambda: window.get_text("status") == "valid")
    assert "token" not in window.get_url() and "colour=x" in window.get_url()
    window.page.reload()
    wait_until(lambda: window.get_text("status") == "valid")


def test_ticket_authorizes_one_get_request_and_does_not_bypass_the_origin_check(live):
    _, server = live("--token", "abc")

    def create_query():
        return "?ticket=" + server.request_json("POST", "/api/tickets?token=abc")["ticket"]

    query = create_query()
    assert server.request("GET", f"/api/sensors{query[:-1]}").status_code == 401
    assert [server.request("GET", f"/api/sensors{query}").status_code for _ in range(2)] == [200, 401]
    query = create_query()
    assert [get_websocket_status(server, f"/ws{query}") for _ in range(2)] == [101, 401]
    for path in ["/api/tickets", f"/api/sensors/{LIDAR}/stop"]:
        assert server.request("POST", path + create_query()).status_code == 401
    assert get_websocket_status(server, f"/ws{create_query()}", origin="https://other.example") == 403


def test_service_on_another_port_receives_no_credential_from_the_browser(live, view, other_server):
    _, server = live("--token", TOKEN)
    page = view(server.url).page
    wait_for_connection(page)
    # This cookie shows that the browser does send the dashboard's cookies to the other port.
    page.evaluate("document.cookie = 'control=1'")
    page.evaluate("url => location.assign(url)", f"http://127.0.0.1:{other_server.server_port}/")
    page.wait_for_url(f"http://127.0.0.1:{other_server.server_port}/")

    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    assert other_server.requests and "s3cret" not in str(other_server.requests)
    for _, headers in other_server.requests:
        assert headers["Cookie"] == "control=1" and "Authorization" not in headers
        replayed = {name: value for name, value in headers.items() if not name.lower().startswith("sec-")}
        assert server.request("GET", "/api/sensors", headers=replayed).status_code == 401


def test_token_cookie_is_not_accepted_and_is_expired(live, view):
    _, server = live("--token", "abc")
    name = f"lidarscope-{server.address.split(':')[1]}"
    assert server.request("GET", "/api/sensors", cookies={name: "abc"}).status_code == 401
    page = view(server.url).page
    wait_for_connection(page)
    cookie = {"value": "abc", "url": f"http://{server.address}/", "httpOnly": True}
    names = [name, "lidarscope-1", "lidarscope-unrelated"]
    page.context.add_cookies([{"name": name, **cookie} for name in names])
    page.reload()
    assert [cookie["name"] for cookie in page.context.cookies()] == ["lidarscope-unrelated"]


def test_page_records_downloads_and_uploads_without_the_token_in_any_later_url(dashboard, view, tmp_path):
    server = dashboard("--world", "room", "--token", TOKEN, "--record-dir", tmp_path)
    window, urls = view("about:blank"), []
    window.page.on("request", lambda request: urls.extend([request.url, request.headers.get("referer", "")]))
    window.page.on("websocket", lambda stream: urls.append(stream.url))
    window.page.on("download", lambda download: urls.append(download.url))
    window.page.goto(f"{server.url}#tab=files")
    wait_for_points(window)

    click_button(window, "Start recording")
    wait_for_samples(window, 3)
    click_button(window, "Stop recording")
    recording = download_link(window, re.compile("Download recording"))
    assert recording.read_bytes() == (tmp_path / recording.name).read_bytes()
    # An HTTP URL, unlike a blob's, means that the browser streamed the file. Its ticket is no longer valid.
    (download_url,) = {url for url in urls if re.match(r"http:.*/api/recording/file.*ticket=", url)}
    assert server.request("GET", download_url.split(server.address)[1]).status_code == 401

    window.page.get_by_label("Revolution in the world frame").check()
    assert download_link(window, "Revolution as NPY").read_bytes().startswith(b"\x93NUMPY")
    (tmp_path / "wall.xyz").write_text("1 2 3\n")
    window.page.get_by_label("Choose a file").set_input_files(tmp_path / "wall.xyz")
    wait_until(lambda: window.get_text("points") == "1")
    assert [url for url in urls if "s3cret" in url] == [urls[0]]


def test_page_without_a_token_asks_for_it_until_it_is_right(live, view):
    _, server = live("--token", TOKEN)
    window = view(f"http://{server.address}/")
    wait_for_prompt(window.page, "This dashboard requires a token")
    window.page.keyboard.press("Escape")
    submit_token(window, "wrong")
    wait_for_prompt(window.page, "The server rejected this token")
    assert get_serious_violations(window) == []
    submit_token(window, f" {TOKEN} ")
    wait_for_connection(window.page)
    window.page.reload()
    wait_for_connection(window.page)
    close_ignoring_rejections(window)


def test_wrong_token_in_a_url_is_reported_and_does_not_replace_a_stored_token(live, view):
    _, server = live("--token", TOKEN)
    wrong_url = f"http://{server.address}/?token=wrong"
    window = view(wrong_url)
    wait_for_prompt(window.page, "is not valid")
    submit_token(window, server.url)
    wait_for_connection(window.page)
    window.page.goto(wrong_url)
    wait_for_connection(window.page)
    close_ignoring_rejections(window)


def test_open_tabs_survive_a_restart_and_ask_again_when_the_token_changes(live, dashboard, view):
    simulator, server = live("--token", "first")
    window = view(server.url)
    wait_for_connection(window.page)
    pages = [window.page, window.page.context.new_page()]
    pages[1].goto(f"http://{server.address}/")

    def restart_server(token):
        for page in pages:
            wait_for_connection(page)
        server.stop()
        for page in pages:
            page.get_by_test_id("link").get_by_text("Disconnected").wait_for()
        return dashboard("connect", simulator.address, "--token", token, listen=server.address)

    server = restart_server("first")
    server = restart_server("second")
    for page in pages:
        wait_for_prompt(page, "The token has stopped working")
    submit_token(window, "second")
    for page in pages:
        wait_for_connection(page)
    close_ignoring_rejections(window)


def test_page_works_with_storage_disabled(live, view):
    script = "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('disabled') }})"
    wait_for_connection(view(live("--token", TOKEN)[1].url, init_script=script).page)


def test_api_url_without_a_token_gives_a_browser_a_link_to_the_form_and_a_script_json(live, view):
    _, server = live("--token", TOKEN)
    assert "Authorization: Bearer" in server.request("GET", "/api/sensors").json()["error"]
    url = f"http://{server.address}/api/sensors/{LIDAR}/scan"
    window = view(url)
    link = window.page.get_by_role("link", name="Open the dashboard")
    # Under a proxy's path prefix, the link must lead to the prefix.
    proxied_url = f"https://proxy.example/lidar/api/sensors/{LIDAR}/scan"
    assert urljoin(proxied_url, link.get_attribute("href")) == "https://proxy.example/lidar/"
    link.click()
    wait_for_prompt(window.page, "This dashboard requires a token")
    close_ignoring_rejections(window)


def test_page_has_a_strict_content_security_policy_and_is_served_compressed(live):
    _, server = live()
    policy = server.request("GET", "/").headers["Content-Security-Policy"]
    assert (
        "default-src 'none'" in policy
        and "frame-ancestors 'none'" in policy
        and "unsafe-inline" not in policy
    )
    uncompressed = server.request("GET", "/viewer_bg.wasm", headers={"Accept-Encoding": "identity"})
    compressed = server.request("GET", "/viewer_bg.wasm", headers={"Accept-Encoding": "gzip"})
    assert (
        compressed.content == uncompressed.content
        and int(compressed.headers["Content-Length"]) < len(uncompressed.content) / 2
    )
    assert (
        server.request(
            "GET", "/viewer_bg.wasm", headers={"If-None-Match": uncompressed.headers["ETag"]}
        ).status_code
        == 304
    )


def test_clients_over_the_limit_and_oversized_messages_are_rejected(live):
    _, server = live()
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(server.open_websocket("/ws?format=json&samples=0")) for _ in range(256)
        ]
        assert get_websocket_status(server) == 503
        with pytest.raises(ConnectionClosed):
            sockets[0].send("x" * 100_000)
            sockets[0].recv(20)
        wait_until(lambda: get_websocket_status(server) == 101)


def test_port_in_use_error_names_the_address(live):
    simulator, server = live()
    result = run_cli("connect", simulator.address, "--listen", server.address)
    assert result.returncode == 1 and server.address in result.stderr and "--listen" in result.stderr
