"""The 3D view, tested through screenshots."""

import colorsys
import io

import numpy as np
import pytest
from harness import BORDER_PX, wait_until
from mock_airsim import LIDAR, make_room_points, make_settings
from PIL import Image
from screen_helpers import (
    TopView,
    click_button,
    fill_field,
    get_drawn_point_count,
    mask_foreground,
    mask_red,
    match_colour,
    select_option,
    wait_for_points,
    wait_for_samples,
)

COUNT_DRAWS_SCRIPT = """
window.drawCount = 0;
const drawArrays = WebGL2RenderingContext.prototype.drawArrays;
WebGL2RenderingContext.prototype.drawArrays = function (...args) {
  drawCount++;
  return drawArrays.apply(this, args);
};
"""

# Hides the software renderer's name, so the page uses its GPU rendering path.
MOCK_GPU_SCRIPT = """
const getParameter = WebGL2RenderingContext.prototype.getParameter;
WebGL2RenderingContext.prototype.getParameter = function (parameter) {
  return parameter == 0x9246 ? 'A GPU' : getParameter.call(this, parameter);
};
"""

COUNT_INDICES_SCRIPT = """
window.indexCount = 0;
const drawElements = WebGL2RenderingContext.prototype.drawElements;
WebGL2RenderingContext.prototype.drawElements = function (...args) {
  indexCount = args[1];
  return drawElements.apply(this, args);
};
"""


def compute_wall_distance_m(x_m, y_m):
    return np.abs([x_m - 5, x_m + 3, y_m - 4, y_m + 2]).min(axis=0)


def test_demo_shows_a_moving_cloud_coloured_by_height_under_a_red_scan(dashboard, view):
    window = view(dashboard().url)
    requested_urls = []
    window.page.on("request", lambda request: requested_urls.append(request.url))
    window.page.reload()
    wait_for_points(window)
    first_pixels = window.capture_pixels()
    assert (
        mask_red(first_pixels).sum() > 1000
        and (first_pixels[..., 2] > first_pixels[..., 0] + 60).sum() > 5000
    )
    wait_until(lambda: (mask_red(window.capture_pixels()) != mask_red(first_pixels)).sum() > 500)
    assert "Simulated" in window.get_text("source") and "Z (height)" in window.get_text("legend")
    assert all(url.startswith(window.get_url().split("#")[0]) for url in requested_urls)
    wait_until(lambda: window.get_number("fps") > 0)


def test_scan_is_red_and_matches_the_walls_and_each_layer_has_a_toggle(live, view):
    top_view = TopView(view, live()[1])
    x_m, y_m = top_view.unproject_mask(mask_red(top_view.window.capture_pixels()))
    assert len(x_m) > 2000 and compute_wall_distance_m(x_m, y_m).max() < 0.12
    np.testing.assert_allclose([x_m.min(), x_m.max(), y_m.min(), y_m.max()], [-3, 5, -2, 4], atol=0.12)

    click_button(top_view.window, "Overlay")
    wait_until(lambda: match_colour(top_view.window.capture_pixels(), (255, 255, 255), 0).sum() > 300)
    click_button(top_view.window, "Scan")
    wait_until(lambda: not mask_red(top_view.window.capture_pixels()).any())
    assert (
        compute_wall_distance_m(
            *top_view.unproject_mask(mask_foreground(top_view.window.capture_pixels()))
        ).max()
        < 0.05
    )
    click_button(top_view.window, "Cloud")
    wait_until(lambda: not mask_foreground(top_view.window.capture_pixels()).any())


def test_axis_colours_match_the_rviz_rainbow_in_world_and_sensor_frames(live, view):
    simulator, server = live()
    top_view = TopView(view, server, "scan=false&palette=rainbow&tab=view")

    def check_colours(axis, low, high, expected):
        select_option(top_view.window, "Colour", axis)
        fill_field(top_view.page, "Low end", low)
        fill_field(top_view.page, "High end", high)
        for position, fraction in expected:
            rainbow = np.array(colorsys.hsv_to_rgb(fraction * 300 / 360, 1, 1)) * 255
            wait_until(
                lambda position=position, rainbow=rainbow: match_colour(
                    top_view.get_colour_at(*position), rainbow
                )
            )

    check_colours("X", -3, 5, [((-3, 1), 0), ((-1, 4), 0.25), ((2, -2), 0.625), ((5, 1), 1)])
    check_colours("Y", -2, 4, [((1, -2), 0), ((5, 1), 0.5), ((1, 4), 1)])
    check_colours("Z (height)", 0, 4, [((5, 1), 0.25)])
    check_colours("Range", 0, 10, [((5, 0), 26**0.5 / 10), ((0, -2), 5**0.5 / 10)])
    simulator.position = (0, 2, 0)
    check_colours("X", -3, 7, [((-3, 1), 0.2)])
    select_option(top_view.window, "Axes of", "Sensor")
    check_colours("X", -3, 7, [((-3, 1), 0)])
    for palette, low_colour in [("Viridis", (68, 1, 84)), ("Turbo", (35, 23, 27))]:
        select_option(top_view.window, "Palette", palette)
        wait_until(lambda low_colour=low_colour: match_colour(top_view.get_colour_at(-3, 1), low_colour))


def test_automatic_colour_bounds_follow_the_cloud_with_hysteresis(live, view):
    simulator, server = live()
    window = TopView(view, server).window
    assert (window.get_text("low"), window.get_text("high")) == ("-1", "1")
    for z_scale in [1.05, 0.93, 1.08]:
        simulator.set_points(make_room_points() * [1, 1, z_scale])
        wait_for_samples(window, 3)
        assert (window.get_text("low"), window.get_text("high")) == ("-1", "1")
    simulator.set_points(make_room_points() * [1, 1, 10])
    wait_until(lambda: window.get_number("high") == 10)


def test_segmentation_sensor_and_flat_colour_modes_with_several_lidars(live, view):
    top_view = TopView(
        view, live(config=make_settings(["Lidar1", "Rear"]))[1], "scan=false&colour=segmentation&tab=sensors"
    )
    assert match_colour(top_view.get_colour_at(5, 1), top_view.get_colour_at(1, 4)) and not match_colour(
        top_view.get_colour_at(5, 1), top_view.get_colour_at(-3, 1), 60
    )
    select_option(top_view.window, "Colour", "Intensity")
    wait_until(lambda: "no intensity" in top_view.window.get_text("legend"))
    select_option(top_view.window, "Colour", "Flat")
    wait_until(lambda: match_colour(top_view.get_colour_at(5, 1), (255, 255, 255)))

    select_option(top_view.window, "Colour", "Sensor")
    wait_until(
        lambda: (
            match_colour(top_view.get_colour_at(5, 1), (255, 127, 14))
            and get_drawn_point_count(top_view.window) == 2 * len(make_room_points())
        )
    )
    top_view.page.get_by_role("region", name="Drone1.Rear").get_by_label("Shown").uncheck()
    wait_until(lambda: match_colour(top_view.get_colour_at(5, 1), (31, 119, 180)))


def test_intensity_colour_mode_maps_point_intensities(dashboard, view, tmp_path):
    path = tmp_path / "room.csv"
    points = np.column_stack([make_room_points(), np.where(make_room_points()[:, 0] > 0, 200, 50)])
    np.savetxt(path, points, delimiter=",", header="x,y,z,intensity", comments="")
    top_view = TopView(view, dashboard("open", path), "scan=false&colour=intensity&palette=rainbow")
    assert (top_view.window.get_text("low"), top_view.window.get_text("high")) == ("50", "200")
    assert match_colour(top_view.get_colour_at(-3, 1), (255, 0, 0)) and match_colour(
        top_view.get_colour_at(5, 1), (255, 0, 255)
    )


def test_size_shape_opacity_and_high_dpi(live, view):
    _, server = live(points=np.array([[2.0, 1.0, 0.0]]))
    top_view = TopView(view, server, "scan=false&colour=flat&tab=view", device_scale_factor=2)
    assert top_view.page.get_by_test_id("scene").evaluate("canvas => canvas.width / canvas.clientWidth") == 2
    top_view.page.get_by_label("Size").fill("10")
    wait_until(lambda: mask_foreground(top_view.window.capture_pixels()).sum() == 400)
    select_option(top_view.window, "Shape", "Round")
    wait_until(lambda: 290 < mask_foreground(top_view.window.capture_pixels()).sum() < 330)
    top_view.page.get_by_label("Opacity").fill("0.5")
    wait_until(lambda: 120 < top_view.window.capture_pixels().max() < 150)


def test_depth_shading_dims_far_points_and_can_be_disabled(live, view):
    _, server = live(points=np.array([[0.0, -3.0, 0.0], [0.0, 12.0, 0.0]]))
    base_settings = "scan=false&colour=flat&grid=false&axes=false&trail=false&size=4"
    window = view(f"{server.url}#{base_settings}&distance=10&heading=90&tab=view")
    wait_for_points(window)

    def get_brightness_levels():
        pixels = window.capture_pixels()
        return sorted(set(pixels[mask_foreground(pixels)][:, 0]))

    assert len(get_brightness_levels()) == 2 and get_brightness_levels()[0] < 160
    window.page.get_by_label("Depth shading").uncheck()
    wait_until(lambda: get_brightness_levels() == [255])


def test_decay_accumulates_a_map_within_its_budget_and_a_teleport_clears_it(live, view):
    simulator, server = live(points=make_room_points(column_count=20_000))
    top_view = TopView(
        view, server, "scan=false&colour=age&palette=rainbow&decay=600&budget=2&low=0&high=0.1"
    )
    simulator.position = (0, -1, 0)
    # The first points of the front wall are now 6 m ahead, and have the colour of the maximum age.
    wait_until(lambda: match_colour(top_view.get_colour_at(6, 1), (255, 0, 255)))
    wait_until(lambda: get_drawn_point_count(top_view.window) == 2_000_000)
    wait_for_samples(top_view.window, 3)
    assert get_drawn_point_count(top_view.window) == 2_000_000
    simulator.set_points(make_room_points())
    simulator.position = (0, -30, 0)
    wait_until(lambda: get_drawn_point_count(top_view.window) < 400_000)


def test_guides_and_cameras(live, view):
    simulator, server = live(config=make_settings(HorizontalFOVStart=0, HorizontalFOVEnd=90))
    top_view = TopView(view, server, "scan=false&tab=view")
    click_button(top_view.window, "Cloud")

    def get_guide_positions(label):
        wait_until(lambda: not mask_foreground(top_view.window.capture_pixels()).any())
        top_view.page.get_by_label(label, exact=True).check()
        wait_until(lambda: mask_foreground(top_view.window.capture_pixels()).any())
        positions = top_view.unproject_mask(mask_foreground(top_view.window.capture_pixels()))
        top_view.page.get_by_label(label, exact=True).uncheck()
        return positions

    def compute_rounding_error(metres):
        return np.abs(metres - np.round(metres))

    assert compute_rounding_error(np.hypot(*get_guide_positions("Range rings"))).max() < 0.04
    assert compute_rounding_error(np.array(get_guide_positions("Grid"))).min(axis=0).max() < 0.03
    x_m, y_m = get_guide_positions("Field of view")
    assert x_m.min() > -0.05 and y_m.max() < 0.05 and y_m.min() < -2, "clockwise 0 to 90 is ahead and right"
    x_m, y_m = get_guide_positions("Rays")
    np.testing.assert_allclose([x_m.min(), x_m.max(), y_m.min(), y_m.max()], [-3, 5, -2, 4], atol=0.1)
    assert min(map(min, get_guide_positions("Sensor axes"))) > -0.1
    simulator.position = (0, 2, 0)
    x_m, y_m = get_guide_positions("Trail")
    assert np.abs(y_m).max() < 0.03 and x_m.min() == pytest.approx(-2, abs=0.05)

    click_button(top_view.window, "Cloud")
    for camera, moves_with_sensor in [("Follow", True), ("Sensor", True), ("Orbit", False)]:
        select_option(top_view.window, "Camera", camera)
        wait_for_samples(top_view.window, 3)
        before, east = mask_foreground(top_view.window.capture_pixels()), simulator.position[1]
        simulator.position = (0, east + 1, 0)
        wait_for_samples(top_view.window, 5)
        changed = (mask_foreground(top_view.window.capture_pixels()) != before).sum() / before.sum()
        assert changed < 0.05 if moves_with_sensor else changed > 0.5, camera


@pytest.mark.parametrize("scale", [0.1, 50])
def test_view_fits_the_data_at_any_scale(live, view, scale):
    _, server = live(points=make_room_points() * scale, config=make_settings(Range=2e8))
    window = view(f"{server.url}#grid=false")
    wait_for_points(window)

    def measure_width_fraction():
        columns = np.nonzero(mask_foreground(window.capture_pixels()).any(axis=0))[0]
        return (columns[-1] - columns[0]) / window.capture_pixels().shape[1]

    assert 0.35 < measure_width_fraction() < 0.98
    window.page.mouse.move(400, 300)
    window.page.mouse.wheel(0, 1500)
    wait_until(lambda: measure_width_fraction() < 0.2)
    click_button(window, "Fit")
    wait_until(lambda: measure_width_fraction() > 0.35)


@pytest.mark.parametrize("east_m", [0, 5000])
def test_picked_point_and_ruler_are_accurate_to_2_mm(live, view, east_m):
    targets = np.array([[5, 1.2345, 0.3], [-3, 1.2345, 0.3]])
    simulator, server = live(points=targets, config=make_settings(DataFrame="VehicleInertialFrame"))
    simulator.position = (-east_m, east_m, -2)
    north_east_down = targets[:, [1, 0, 2]] * [1, 1, -1] + simulator.position
    simulator.set_points(north_east_down * [1, -1, -1])
    server.wait_for_sensor(
        LIDAR,
        lambda lidar, start_sequence=simulator.slice_index: lidar["header"]["sequence"] > start_sequence + 2,
    )
    top_view = TopView(view, server)

    top_view.click(5, 1.2345)
    world_position = [float(text) for text in top_view.window.get_text("picked-world").split(",")]
    np.testing.assert_allclose(world_position, targets[0] + [east_m, -east_m, 2], atol=0.002, rtol=0)
    assert top_view.window.get_number("picked-range") == pytest.approx(np.linalg.norm(targets[0]), abs=0.002)
    click_button(top_view.window, "Ruler")
    top_view.click(5, 1.2345)
    top_view.click(-3, 1.2345)
    assert top_view.window.get_number("ruler") == pytest.approx(8, abs=0.002)


def test_two_lidars_side_by_side_share_one_camera(live, view):
    _, server = live(config=make_settings(["Lidar1", "Rear"]))
    window = view(f"{server.url}#tab=view")
    select_option(window, "Side by side with", "Drone1.Rear")
    wait_until(lambda: window.page.get_by_test_id("pane").all_inner_texts() == [LIDAR, "Drone1.Rear"])
    before = mask_red(window.capture_pixels())
    window.page.get_by_test_id("scene").press("ArrowLeft")
    wait_until(lambda: (mask_red(window.capture_pixels()) != before).sum() > 500)
    scan_mask = mask_red(window.capture_pixels())
    half_width = scan_mask.shape[1] // 2
    left, right = scan_mask[:, : half_width - BORDER_PX], scan_mask[:, half_width + BORDER_PX :]
    assert left.sum() > 500 and (left != right).sum() < 0.02 * left.sum()


def test_url_reproduces_the_view_and_png_export_matches_the_screen(live, view):
    window = view(live()[1].url)
    wait_for_points(window)
    window.page.mouse.move(300, 300)
    window.page.mouse.down()
    window.page.mouse.move(400, 340, steps=4)
    window.page.mouse.up()
    for key in "xt":
        window.page.keyboard.press(key)
    wait_until(lambda: all(part in window.get_url() for part in ["heading=40", "colour=x", "theme=light"]))
    screenshot = window.capture_pixels()
    second_window = view(window.get_url() + "&size=oops")
    wait_until(lambda: (second_window.capture_pixels() == screenshot).all())
    with second_window.page.expect_download() as download:
        second_window.page.keyboard.press("p")
    exported = np.asarray(Image.open(io.BytesIO(download.value.path().read_bytes())).convert("RGB"))
    assert mask_red(exported).sum() == pytest.approx(mask_red(screenshot).sum(), rel=0.02)


def test_touch_gestures_rotate_and_zoom(live, view):
    window = view(live()[1].url + "#distance=20", width=390, height=800, has_touch=True, is_mobile=True)
    wait_for_points(window)
    cdp_session = window.page.context.new_cdp_session(window.page)

    def send_touch_gesture(*steps):
        for kind, xs in zip(["touchStart", "touchMove", "touchEnd"], [*steps, []], strict=True):
            touch_points = [{"x": x, "y": 350, "id": touch_id} for touch_id, x in enumerate(xs)]
            cdp_session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touch_points})

    send_touch_gesture([100], [200])
    wait_until(lambda: "heading=40" in window.get_url())
    send_touch_gesture([150, 250], [100, 300])
    wait_until(lambda: "distance=10" in window.get_url() or "distance=9.99" in window.get_url())


def test_idle_paused_page_draws_nothing_and_misses_nothing(live, view):
    _, server = live()
    window = view(server.url, init_script=COUNT_DRAWS_SCRIPT)
    wait_for_points(window)
    click_button(window, "Pause view")
    wait_until(lambda: "exact" in window.get_text("look-back"))

    def wait_for_server_samples(count):
        start_sequence = server.wait_for_sensor(LIDAR)["header"]["sequence"]
        server.wait_for_sensor(LIDAR, lambda lidar: lidar["header"]["sequence"] > start_sequence + count)

    window.capture_pixels()
    wait_for_server_samples(5)
    draw_count, sequence = window.page.evaluate("drawCount"), window.get_number("sequence")
    wait_for_server_samples(20)
    assert draw_count > 0 and (window.page.evaluate("drawCount"), window.get_number("sequence")) == (
        draw_count,
        sequence,
    )
    click_button(window, "Go live")
    wait_until(lambda: window.get_number("sequence") > sequence + 20)
    assert window.get_text("missed") == "0"


def test_large_cloud_is_decimated_while_the_camera_moves_and_complete_at_rest(live, view):
    simulator, server = live(points=make_room_points(column_count=200_000))
    # Simulates a renderer that takes 200 ms per frame, independently of the hardware.
    slow_draw_script = COUNT_DRAWS_SCRIPT.replace(
        "drawCount++;", "for (const end = Date.now() + args[2] / 5000; Date.now() < end; );"
    )
    window = view(server.url, init_script=slow_draw_script + MOCK_GPU_SCRIPT)
    wait_for_points(window)
    simulator.frozen = True
    scene, thinned = window.page.get_by_test_id("scene"), window.page.get_by_test_id("thinned")
    wait_until(lambda: scene.press("ArrowLeft") or thinned.count())
    wait_until(lambda: not thinned.count())
    assert get_drawn_point_count(window) == 1_000_000


@pytest.mark.parametrize("view_settings", ["size=1", "size=2", "size=4.5&shape=round", "size=3&camera=top"])
def test_occlusion_culling_does_not_change_the_image(live, view, view_settings):
    _, server = live(points=np.random.default_rng(1).normal(size=(100_000, 3)) * [0.5, 0.5, 0.25])
    url = f"{server.url}#{view_settings}&scan=false&distance=10&low=-1&high=1"
    culled, unculled = (
        view(url, init_script=COUNT_INDICES_SCRIPT),
        view(url, init_script=COUNT_INDICES_SCRIPT + MOCK_GPU_SCRIPT),
    )
    for window in [culled, unculled]:
        wait_for_points(window)
        click_button(window, "Pause view")
        wait_until(lambda window=window: "exact" in window.get_text("look-back"))
    assert 5000 < culled.page.evaluate("indexCount") < 50_000 and unculled.page.evaluate("indexCount") == 0
    # A point within rounding error of a pixel boundary may be drawn in either pixel.
    wait_until(lambda: (~match_colour(culled.capture_pixels(), unculled.capture_pixels(), 0)).sum() < 20)
