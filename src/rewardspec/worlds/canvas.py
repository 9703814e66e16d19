"""Smooth shapes and text in a world's own coordinates, for `render`."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

PAPER, FLOOR, INK, WHITE = "#fbfaf7", "#ecebe5", "#232733", "#ffffff"
PAINTS = {
    "red": "#e5484d",
    "orange": "#f08019",
    "yellow": "#f2c40f",
    "green": "#30a450",
    "aqua": "#12c2d6",
    "blue": "#3e73e8",
    "purple": "#8e4ec6",
    "magenta": "#e043c0",
}

_OVERSAMPLING = 3


class Canvas:
    """A picture of `width` by `height` units, with the origin in its middle and y upward.

    Args:
        scale: Pixels for each unit.
    """

    def __init__(self, width: float, height: float, scale: float) -> None:
        size = (_OVERSAMPLING * round(scale * width), _OVERSAMPLING * round(scale * height))
        self._image = Image.new("RGB", size, PAPER)
        self._draw = ImageDraw.Draw(self._image, "RGBA")
        self._scale = _OVERSAMPLING * scale

    def tile(self, centre: Any, side: float, paint: str, rounding: float = 0.16) -> None:
        """A square, with corners whose radius is the share `rounding` of its side."""
        self._draw.rounded_rectangle(
            self._box(centre, side / 2), rounding * side * self._scale, paint
        )

    def disc(self, centre: Any, radius: float, paint: str, opacity: float = 1) -> None:
        self._draw.ellipse(self._box(centre, radius), _translucent(paint, opacity))

    def ring(self, centre: Any, radius: float, paint: str, width: float) -> None:
        self._draw.ellipse(self._box(centre, radius), None, paint, round(width * self._scale))

    def line(self, points: Iterable[Any], width: float, paint: str) -> None:
        ends = list(points)
        self._draw.line([self._pixel(at) for at in ends], paint, round(width * self._scale))
        for end in ends:
            self.disc(end, width / 2, paint)

    def text(self, centre: Any, words: str, size: float, paint: str) -> None:
        font = _font(round(size * self._scale))
        self._draw.text(self._pixel(centre), words, paint, font, anchor="mm")

    def zone(self, centre: Any, radius: float, colour: str, is_lit: bool) -> None:
        """A translucent disc in one of the `PAINTS`, which is stronger while it is in the label."""
        self.disc(centre, radius, PAINTS[colour], 0.8 if is_lit else 0.45)
        self.ring(centre, radius, PAINTS[colour], 2 * _OVERSAMPLING / self._scale)

    def agent(self, centre: Any, radius: float, gaze: Any = (0, 0)) -> None:
        """A dark disc with eyes that look along `gaze`, a vector no longer than 1."""
        self.disc(centre, 1.14 * radius, WHITE)
        self.disc(centre, radius, INK)
        for side in (-1, 1):
            eye = centre + radius * (np.array([0.36 * side, 0.08]) + 0.18 * np.asarray(gaze))
            self.disc(eye, 0.3 * radius, WHITE)
            self.disc(eye + 0.13 * radius * np.asarray(gaze), 0.15 * radius, INK)

    def pixels(self) -> NDArray[np.uint8]:
        return np.array(self._image.reduce(_OVERSAMPLING))

    def _pixel(self, point: Any) -> tuple[float, float]:
        (width, height), (x, y) = self._image.size, point
        return width / 2 + self._scale * float(x), height / 2 - self._scale * float(y)

    def _box(self, centre: Any, radius: float) -> tuple[float, float, float, float]:
        (x, y), reach = self._pixel(centre), self._scale * radius
        return x - reach, y - reach, x + reach, y + reach


def _translucent(paint: str, opacity: float) -> tuple[int, ...]:
    return *ImageColor.getrgb(paint), round(255 * opacity)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib

    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    return ImageFont.truetype(folder / "DejaVuSans-Bold.ttf", size)
