"""One picture of a scan's panels, under its name, each with its key."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

TITLE_PIXELS, CAPTION_PIXELS, GAP, SWATCH = 32, 24, 8, 12


class Scale(NamedTuple):
    colours: np.ndarray  # from 0 to `top`
    top: float
    units: str


class Panel(NamedTuple):
    picture: np.ndarray
    caption: str = ""
    key: Mapping[str, tuple[int, int, int]] = {}
    scale: Scale | None = None


def sheet_of(title: str, *columns: Sequence[Panel]) -> Image.Image:
    strips = [[_captioned(panel) for panel in column] for column in columns if column]
    height = max(sum(strip.height for strip in column) for column in strips)
    sheet = Image.new("RGB", (sum(column[0].width + GAP for column in strips) - GAP, TITLE_PIXELS + height))
    pen = ImageDraw.Draw(sheet)
    pen.text((4, 4), title, font=ImageFont.load_default(22))
    pen.text(
        (sheet.width - 4, 8), "The person's left is on the left", font=ImageFont.load_default(16), anchor="ra"
    )
    left = 0
    for column in strips:
        top = TITLE_PIXELS
        for strip in column:
            sheet.paste(strip, (left, top))
            top += strip.height
        left += column[0].width + GAP
    return sheet


def _captioned(panel: Panel) -> Image.Image:
    picture = _image(panel.picture)
    strip = Image.new("RGB", (picture.width, picture.height + CAPTION_PIXELS))
    strip.paste(picture, (0, CAPTION_PIXELS))
    pen, font = ImageDraw.Draw(strip), ImageFont.load_default(16)

    def write(text: str, left: int) -> int:
        pen.text((left, 3), text, font=font)
        return left + int(pen.textlength(text, font)) + GAP

    left = write(panel.caption, 4) if panel.caption else 4
    for words, colour in panel.key.items():
        pen.rectangle((left, 6, left + SWATCH, 6 + SWATCH), fill=colour)
        left = write(words, left + SWATCH + 5) + GAP
    if scale := panel.scale:
        left = write("0", left + 2 * GAP)
        strip.paste(_image(np.tile(scale.colours, (SWATCH, 1, 1))), (left, 7))
        write(f"{in_digits(scale.top)} {scale.units}", left + len(scale.colours) + GAP)
    return strip


def in_digits(value: float) -> str:
    """Rounded to three figures, with no exponent."""
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def _image(picture: np.ndarray) -> Image.Image:
    return Image.fromarray(picture.clip(0, 255).astype(np.uint8))
