"""The pictures of a recorded episode."""

import io
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFont, ImageOps

from rewardspec.errors import LimitError, SpecError, printable
from rewardspec.formats.drawing import draw
from rewardspec.machine import RewardMachine

_WORLD = (560, 360)
_MACHINE = (760, 420)
_LEAST_SCALE = 0.4
_MARGIN = 12
_CAPTION_HEIGHT = 32
_LAST_FRAME_MS = 1500
_COLOUR_TOLERANCE = 48


class Moment(NamedTuple):
    """An episode after `step` steps. `outcome` is empty until the last."""

    world: Any
    state: int
    step: int
    reward: float
    label: frozenset[str]
    outcome: str


def write_gif(
    file: IO[bytes], machine: RewardMachine, moments: Iterable[Moment], fps: float
) -> Moment:
    """Write a frame for each moment, and return the last moment."""
    font_file = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    font = ImageFont.truetype(font_file, 16)
    try:
        whole = _drawing(machine, False, True, machine.initial)
    except LimitError:
        whole = None
    # Names widen a drawing, which must then shrink to fit. The caption has the current one anyway.
    named = whole is not None and _fitted(whole).width >= _LEAST_SCALE * whole.width
    picture_at = cache(lambda *lit: _fitted(_drawing(machine, whole is None, named, *lit)))
    room = picture_at(machine.initial, "").size if whole else _MACHINE

    frames: list[Image.Image] = []
    for moment in moments:
        world = _world_picture(moment.world)
        if not frames:
            width, height = world.width + room[0], max(world.height, room[1])
        frame = Image.new("RGB", (width + 3 * _MARGIN, height + _MARGIN + _CAPTION_HEIGHT), "white")
        picture = picture_at(moment.state, moment.outcome)
        frame.paste(world, (_MARGIN, _MARGIN + (height - world.height) // 2))
        left = width + 2 * _MARGIN - (room[0] + picture.width) // 2
        frame.paste(picture, (left, _MARGIN + (height - picture.height) // 2))
        place = (_MARGIN, frame.height - _CAPTION_HEIGHT // 2)
        ImageDraw.Draw(frame).text(place, _caption(machine, moment), "black", font, anchor="lm")
        frames.append(_in_256_colours(frame, frames[-1] if frames else None))

    durations = [round(1000 / fps)] * (len(frames) - 1) + [_LAST_FRAME_MS]
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return moment


def _in_256_colours(frame: Image.Image, previous: Image.Image | None) -> Image.Image:
    """Keeps the previous palette while it serves, so that the file holds only what changes."""
    if previous is not None:
        kept = frame.quantize(palette=previous, dither=Image.Dither.NONE)
        error = ImageChops.difference(kept.convert("RGB"), frame)
        if np.asarray(error).max() < _COLOUR_TOLERANCE:
            return kept
    palette = frame.quantize(method=Image.Quantize.FASTOCTREE)
    return frame.quantize(palette=palette, dither=Image.Dither.NONE)


def _world_picture(pixels: Any) -> Image.Image:
    if np.ndim(pixels) not in (2, 3):
        raise SpecError(f"env.render() must give a picture as an array, not {pixels!r}.")
    picture = Image.fromarray(np.asarray(pixels, dtype=np.uint8)).convert("RGB")
    grows = picture.width < _WORLD[0] and picture.height < _WORLD[1]
    return ImageOps.contain(
        picture, _WORLD, Image.Resampling.NEAREST if grows else Image.Resampling.LANCZOS
    )


def _drawing(
    machine: RewardMachine, only_nearby: bool, named: bool, state: int, outcome: str = ""
) -> Image.Image:
    around = state if only_nearby else None
    png = draw(machine, "png", highlight=state, around=around, outcome=outcome, named=named)
    return Image.open(io.BytesIO(png)).convert("RGB")


def _fitted(drawing: Image.Image) -> Image.Image:
    picture = drawing.copy()
    picture.thumbnail(_MACHINE, Image.Resampling.LANCZOS)
    return picture


def _caption(machine: RewardMachine, moment: Moment) -> str:
    label = "{" + ", ".join(sorted(moment.label)) + "}" if moment.step else ""
    is_done = moment.outcome == "success" or moment.state == machine.terminal
    left = "" if is_done else machine.describe(moment.state)
    parts = [f"step {moment.step}", f"return {moment.reward:g}", moment.outcome, label, left]
    return printable("   ·   ".join(filter(None, parts)))
