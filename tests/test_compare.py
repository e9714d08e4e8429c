"""The page's tools for comparing a scan with its point cloud."""

import re

import numpy as np
import pytest
from harness import wait_until
from mock_airsim import LIDAR, make_room_points
from screen_helpers import (
    TopView,
    click_button,
    fill_field,
    mask_foreground,
    mask_red,
    match_colour,
    select_option,
    wait_for_points,
    wait_for_samples,
)

YELLOW, VIOLET = (255, 224, 51), (255, 115, 255)

# A post at x = 2 m. It shares the beam at 0 degrees with points of the wall at x = 5 m.
ROOM_WITH_POST = np.concatenate([make_room_points(), [[2, 0, 0]] * 4])


def get_scan_settings(server):
    return server.get_json(f"/api/sensors/{LIDAR}")["lidar"]["scan"]


def open_settings_form(window):
    click_button(window, "Scan settings")
    return window.page.get_by_role("group", name="Settings for every client")


@pytest.mark.parametrize(
    ("plot", "relative_position"), [("polar", (0.5, 0.15)), ("ranges", (180 / 356, 0.5))]
)
def test_hovering_over_a_beam_highlights_its_points_and_shows_their_statistics(
    live, view, plot, relative_position
):
    top_view = TopView(view, live("--angle-step", 4, points=ROOM_WITH_POST)[1], "compare=true&colour=flat")
    top_view.page.get_by_test_id(plot).scroll_into_view_if_needed()
    assert match_colour(top_view.window.capture_pixels(plot), (255, 0, 0), 40).sum() > 200
    bounds = top_view.page.get_by_test_id(plot).bounding_box()
    top_view.page.mouse.move(
        bounds["x"] + relative_position[0] * bounds["width"],
        bounds["y"] + relative_position[1] * bounds["height"],
    )
    wait_until(lambda: top_view.window.get_text("beam").startswith("Beam 45 at 0°: 2.000 m. 20 points"))
    assert "nearest 2.000 m, mean 4.401 m, farthest 5.003 m" in top_view.window.get_text("beam")
    wait_until(lambda: match_colour(top_view.window.capture_pixels(), YELLOW).any())
    x_m, y_m = top_view.unproject_mask(match_colour(top_view.window.capture_pixels(), YELLOW))
    assert np.abs(y_m).max() < 0.25 and x_m.max() == pytest.approx(5, abs=0.1)


def test_keyboard_and_scene_hover_select_beams(live, view):
    top_view = TopView(view, live()[1], "compare=true")
    for _ in range(3):
        top_view.page.get_by_test_id("polar").press("ArrowRight")
    wait_until(lambda: top_view.window.get_text("beam").startswith("Beam 182 at 2°"))
    column, row = top_view.project_to_screen(0, -2)
    top_view.page.get_by_test_id("scene").hover(position={"x": column, "y": row})
    wait_until(lambda: re.match(r"Beam \d+ at -(89|90|91)°: 2\.00", top_view.window.get_text("beam")))


def test_mean_reduction_between_two_surfaces_is_reported_as_a_phantom(live, view):
    _, server = live(points=ROOM_WITH_POST)
    window = TopView(view, server, "compare=true").window
    wait_until(lambda: window.get_text("phantoms") == "none")
    assert (
        window.get_number("gap-median")
        <= window.get_number("gap-95")
        <= window.get_number("gap-worst")
        < 0.06
    )
    assert window.get_number("rejected-height") == 4 * 1440
    open_settings_form(window)
    select_option(window, "Beam takes", "Mean")
    wait_until(lambda: window.get_text("phantoms") == "1: 0°")
    assert (
        window.get_number("gap-worst") == pytest.approx(1.5, abs=0.002)
        and get_scan_settings(server)["reduce"] == "mean"
    )


def test_every_scan_setting_reaches_the_server_and_an_empty_scan_shows_its_cause(live, view):
    _, server = live()
    window = view(server.url)
    wait_for_points(window)
    form = open_settings_form(window)
    numeric_fields = {
        "Height min, m": ("height_min", 2),
        "Height max, m": ("height_max", 3),
        "Angle min, °": ("angle_min", -90),
        "Angle max, °": ("angle_max", 45),
        "Range min, m": ("range_min", 1),
        "Range max, m": ("range_max", 9),
        "Angle step, °": ("angle_step", 5),
        "Empty beam, m": ("empty", 7),
    }
    for label, (_, value) in numeric_fields.items():
        fill_field(form, label, value)
    for label, option in [("Beam takes", "Farthest"), ("Distance", "3D"), ("Beam in its bin", "Start")]:
        select_option(window, label, option)
    select_option(window, "Scan frame", "Sensor")
    selected_values = {"reduce": "max", "distance": "3d", "align": "start", "scan_frame": "sensor"}
    selected_values["slice_bottom"] = None
    wait_until(lambda: get_scan_settings(server) == dict(numeric_fields.values()) | selected_values)
    wait_until(
        lambda: (
            window.get_text("empty-scan")
            == "The scan is empty. Of 7200 points, 7200 are outside the heights."
        )
    )
    assert "28 beams" in window.get_text("beam")

    fill_field(form, "Range min, m", 50)
    wait_until(lambda: "invalid range" in window.page.get_by_role("alert").inner_text())
    assert form.get_by_label("Range min, m").input_value() == "1"
    with window.page.expect_download() as download:
        window.page.get_by_role("link", name="Download as --config").click()
    assert "angle_step = 5" in download.value.path().read_text()
    click_button(window, "Defaults")
    wait_until(lambda: set(get_scan_settings(server).values()) == {None})


def test_warning_about_coarse_rays_sets_the_automatic_step_in_one_click(live, view):
    _, server = live("--angle-step", 0.1)
    window = view(server.url)
    wait_for_points(window)
    open_settings_form(window)
    click_button(window, "Match the step to the rays")
    wait_until(lambda: get_scan_settings(server)["angle_step"] == "auto")
    window.page.get_by_test_id("coarse-rays").wait_for(state="detached")
    wait_until(lambda: "0 unmeasured" in window.get_text("beam"))


def test_height_band_is_drawn_dims_rejected_points_and_can_be_dragged(live, view):
    _, server = live("--height-min", -0.2, "--height-max", 0.2)
    base_settings = "scan=false&colour=flat&shading=false&grid=false&axes=false&distance=14"
    window = view(f"{server.url}#{base_settings}")
    wait_for_points(window)

    def count_white_pixels():
        return match_colour(window.capture_pixels(), (255, 255, 255), 0).sum()

    initial_count = count_white_pixels()
    window.page.keyboard.press("b")
    wait_until(lambda: 0.1 * initial_count < count_white_pixels() < 0.3 * initial_count)
    assert match_colour(window.capture_pixels(), (115, 191, 255), 3).sum() > 500

    window.page.get_by_role("slider", name="Top of the height band").hover()
    bounds = window.page.get_by_role("slider", name="Top of the height band").bounding_box()
    window.page.mouse.down()
    window.page.mouse.move(bounds["x"], bounds["y"] - 40, steps=5)
    window.page.mouse.up()
    wait_until(
        lambda: (
            get_scan_settings(server)["height_max"] > 1 and get_scan_settings(server)["height_min"] == -0.2
        )
    )
    wait_until(lambda: count_white_pixels() > 0.45 * initial_count)
    window.page.get_by_role("slider", name="Bottom of the height band").press("ArrowDown")
    wait_until(lambda: get_scan_settings(server)["height_min"] == -0.25)


def test_scan_b_is_local_to_the_page_until_applied(live, view):
    _, server = live(points=ROOM_WITH_POST)
    top_view = TopView(view, server, "cloud=true&colour=flat")
    click_button(top_view.window, "Try other settings (A/B)")
    top_view.page.get_by_label("Overlay scan B").check()
    fill_field(top_view.page.get_by_role("group", name="Settings of scan B"), "Range max, m", 2.5)
    wait_until(
        lambda: (
            np.hypot(*top_view.unproject_mask(match_colour(top_view.window.capture_pixels(), VIOLET))).max()
            < 2.65
        )
    )
    assert (
        np.hypot(*top_view.unproject_mask(mask_red(top_view.window.capture_pixels()))).max() > 6
        and get_scan_settings(server)["range_max"] is None
    )
    click_button(top_view.window, "Use B for every client")
    wait_until(lambda: get_scan_settings(server)["range_max"] == 2.5)


def test_paused_frame_is_rebinned_from_its_exact_points(live, view):
    # The stream's quantisation would round this height to exactly 0.5.
    simulator, server = live(points=np.array([[3.0, 0.0, 0.5003]]))
    window = view(server.url)
    wait_for_points(window)
    click_button(window, "Pause view")
    wait_until(lambda: "exact" in window.get_text("look-back"))
    simulator.set_points(make_room_points())
    form = open_settings_form(window)
    fill_field(form, "Height max, m", 0.5004)
    wait_until(lambda: "1 with a range" in window.get_text("beam"))
    fill_field(form, "Height max, m", 0.5002)
    wait_until(lambda: ": 0 with a range" in window.get_text("beam"))


def test_look_back_slider_shows_an_earlier_frame(live, view):
    simulator, server = live(points=make_room_points() / 2)
    top_view = TopView(view, server, "scan=false")
    simulator.set_points(make_room_points())
    wait_for_samples(top_view.window, 15)
    top_view.page.keyboard.press("Space")
    wait_until(lambda: "exact" in top_view.window.get_text("look-back"))
    paused_sequence = top_view.window.get_number("sequence")

    def measure_front_wall_m():
        return round(top_view.unproject_mask(mask_foreground(top_view.window.capture_pixels()))[0].max(), 1)

    assert measure_front_wall_m() == 5
    top_view.page.get_by_label("Look back, seconds").press("Home")
    wait_until(lambda: measure_front_wall_m() == 2.5)
    assert top_view.window.get_number("sequence") < paused_sequence - 10
