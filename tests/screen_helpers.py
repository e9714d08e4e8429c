"""Converts between sensor and screen coordinates, classifies pixels and operates the controls."""

import math

import numpy as np
from harness import BORDER_PX, wait_until

DISTANCE_M = 10


class TopView:
    """A top-down view centred on the sensor, without guides. `settings` adds URL fragment keys."""

    def __init__(self, view, server, settings="", **options):
        base_settings = f"camera=top&distance={DISTANCE_M}&grid=false&axes=false&trail=false"
        self.window = view(f"{server.url}#{settings}&{base_settings}", **options)
        self.page = self.window.page
        wait_for_points(self.window)

    def project_to_screen(self, x_m, y_m):
        """Returns the canvas column and row of the position (`x_m`, `y_m`) relative to the sensor."""
        bounds = self.page.get_by_test_id("scene").bounding_box()
        px_per_m = bounds["height"] / (2 * DISTANCE_M * math.tan(math.radians(25)))
        return bounds["width"] / 2 + x_m * px_per_m, bounds["height"] / 2 - y_m * px_per_m

    def unproject_mask(self, mask):
        """Returns the x and y coordinates, in metres, of the pixels selected by `mask`."""
        (left, top), (right, _) = self.project_to_screen(0, 0), self.project_to_screen(1, 0)
        rows, columns = np.nonzero(mask)
        px_per_m = right - left
        return (columns + BORDER_PX + 0.5 - left) / px_per_m, (top - rows - BORDER_PX - 0.5) / px_per_m

    def get_colour_at(self, x_m, y_m):
        """Returns the colour of the nearest foreground pixel within 3 px, or else the background colour."""
        pixels = self.window.capture_pixels()
        column, row = (round(px) - BORDER_PX for px in self.project_to_screen(x_m, y_m))
        neighbourhood = pixels[row - 3 : row + 4, column - 3 : column + 4]
        distance_px = np.where(
            match_colour(neighbourhood, pixels[0, 0], 2), np.inf, np.hypot(*np.mgrid[-3:4, -3:4])
        )
        return neighbourhood.reshape(-1, 3)[distance_px.argmin()]

    def click(self, x_m, y_m):
        column, row = self.project_to_screen(x_m, y_m)
        self.page.get_by_test_id("scene").click(position={"x": column, "y": row})


def get_drawn_point_count(window):
    return int(window.page.get_by_test_id("legend").get_attribute("data-points"))


def wait_for_points(window):
    wait_until(lambda: get_drawn_point_count(window) > 0, "a drawn cloud")


def wait_for_samples(window, count):
    start_sequence = window.get_number("sequence")
    wait_until(lambda: window.get_number("sequence") > start_sequence + count)


def match_colour(pixels, colour, tolerance=12):
    return np.abs(np.asarray(pixels) - colour).max(axis=-1) <= tolerance


def mask_red(pixels):
    return match_colour(pixels, (255, 0, 0), 2)


def mask_foreground(pixels):
    return ~match_colour(pixels, pixels[0, 0], 2)


def click_button(window, name, exact=True):
    window.page.get_by_role("button", name=name, exact=exact).click()


def select_option(window, label, option):
    window.page.get_by_role("combobox", name=label, exact=True).select_option(label=option)


def fill_field(scope, label, text):
    field = scope.get_by_label(label, exact=True)
    field.fill(str(text))
    field.blur()
