"""The dialog that asks for the layout of an uploaded cloud, in a real browser."""

import numpy as np
from harness import wait_until
from playwright.sync_api import expect
from screen_helpers import get_drawn_point_count, select_option, wait_for_points
from test_cloud_layouts import POLAR_LOG
from test_files import download_file
from test_files_page import DROP_FILE_SCRIPT, get_serious_violations


def clear_refusals(window):
    """The browser logs each HTTP 400 response as a console error."""
    window.errors[:] = [error for error in window.errors if "400" not in error]


def test_dialog_previews_the_rows_and_asks_until_the_layout_is_complete(dashboard, view):
    server = dashboard("--world", "room")
    window = view(server.url)
    wait_for_points(window)
    window.page.evaluate(DROP_FILE_SCRIPT, ["log.csv", POLAR_LOG.replace("10:00:00.003", "<b>late")])
    dialog = window.page.get_by_role("dialog", name="File layout")
    expect(dialog.get_by_role("status")).to_contain_text("log.csv: column 3 looks like the angle")
    expect(dialog.get_by_role("row").nth(2).get_by_role("cell")).to_have_text(
        ["<b>late", "15", "3.0", "2003.0"]
    )
    assert get_serious_violations(window) == []

    expect(dialog.get_by_label("Columns")).to_be_focused()
    window.page.keyboard.type("_, quality, angle, range\n")
    expect(dialog.get_by_role("status")).to_contain_text("may not be metres")
    expect(dialog.get_by_role("columnheader")).to_have_text(["_", "quality", "angle", "range"])
    select_option(window, "Length unit", "Millimetres")
    dialog.get_by_role("button", name="Open").click()
    expect(dialog).to_be_hidden()
    wait_until(lambda: get_drawn_point_count(window) == 120)
    assert np.allclose(np.load(download_file(server, "/api/sensors/log/cloud.npy"))[30], [0, 2.09, 0])
    clear_refusals(window)


def test_flat_values_are_previewed_in_rows_of_the_named_columns(dashboard, view, tmp_path):
    np.arange(100, dtype="f4").tofile(tmp_path / "ramp.bin")
    np.save(tmp_path / "ranges.npy", np.arange(1, 91) / 4)
    window = view(f"{dashboard('--world', 'room').url}#tab=files")
    window.page.get_by_label("Choose a file").set_input_files(tmp_path / "ranges.npy")
    dialog = window.page.get_by_role("dialog", name="File layout")
    dialog.get_by_label("Columns").fill("x,y")
    expect(dialog.get_by_role("row").nth(2).get_by_role("cell")).to_have_text(["0.75", "1"])
    dialog.get_by_role("button", name="Close").click()

    window.page.get_by_label("Choose a file").set_input_files(tmp_path / "ramp.bin")
    expect(dialog.get_by_role("status")).to_contain_text("ramp.bin")
    expect(dialog.get_by_label("Columns")).to_have_value("")
    clear_refusals(window)
