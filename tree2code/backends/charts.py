"""Lays out small charts, by turning their data into pixels. templates/html/parts.html.j2 draws them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tree2code.wording import words
from tree2code.wording.section import printed_width

# The edges of the plotting area, in pixels from the top left
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 326, 10, 188
_WIDTH = 350  # so that on a phone a chart is drawn at its own size, and its text is not shrunk
_CHARACTER_WIDTH = 7.7
_X_LABEL_LENGTH = 11
_Y_LABEL_LENGTH = 9
_PALE_BLUE = (198, 222, 241)
_CREAM = (253, 245, 222)
_ORANGE = (240, 148, 92)

Ticks = Sequence[tuple[float, str]]  # each a position and its label


class Series(NamedTuple):
    """Points that are drawn in one style, and have one entry in the legend."""

    name: str
    points: Sequence[tuple[float, float]]
    style: str  # a class in the style sheet
    joined: bool = True  # by a line


class Box(NamedTuple):
    """A filled rectangle, such as a bar. `x` and `y` are the corner with the lowest coordinates."""

    x: float
    y: float
    width: float
    height: float
    fill: str


@dataclass(frozen=True)
class Axis:
    """The range and the ticks of one axis."""

    title: str
    low: float
    high: float
    ticks: Ticks

    @classmethod
    def around(cls, title: str, values: Sequence[float], label_format: str | None = None) -> "Axis":
        """Return an axis that covers the values, with about five ticks at round numbers."""
        low, high = min(values), max(values)
        span = high - low
        if span == 0:
            span = abs(high) if high else 1.0
        power = 10 ** math.floor(math.log10(span / 4))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= span / 5)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        positions = [multiple * step for multiple in range(first, last + 1)]
        as_text = label_format.format if label_format else words.rounded
        ticks = [(position, as_text(position)) for position in positions]
        return cls(title, positions[0], positions[-1], ticks)

    @classmethod
    def of_labels(cls, title: str, labels: Sequence[str]) -> "Axis":
        """Return an axis with the labels at 0, 1, 2 and so on."""
        return cls(title, -0.5, len(labels) - 0.5, list(enumerate(labels)))

    def to_pixels(self, value: float, low_pixel: float, high_pixel: float) -> float:
        """Return where a value lies when the axis runs between these two pixel coordinates."""
        return round(low_pixel + (value - self.low) / (self.high - self.low) * (high_pixel - low_pixel), 1)


@dataclass(frozen=True)
class Chart:
    """A chart that is ready to draw. All of its coordinates are in pixels."""

    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series] = ()
    boxes: Sequence[Box] = ()


def lay_out_chart(
    title: str, caption: str, x: Axis, y: Axis, series: Sequence[Series] = (), boxes: Sequence[Box] = ()
) -> Chart:
    """Return the chart of these series and boxes, whose coordinates are in the units of the axes."""

    def pixel_x(value: float) -> float:
        return x.to_pixels(value, _LEFT, _RIGHT)

    def pixel_y(value: float) -> float:
        return y.to_pixels(value, _BOTTOM, _TOP)

    def place_series(line: Series) -> Series:
        return line._replace(points=[(pixel_x(x_value), pixel_y(y_value)) for x_value, y_value in line.points])

    def place_box(box: Box) -> Box:
        left, right = pixel_x(box.x), pixel_x(box.x + box.width)
        bottom, top = pixel_y(box.y), pixel_y(box.y + box.height)
        return box._replace(x=left, y=top, width=round(right - left, 1), height=round(bottom - top, 1))

    x_ticks = [(pixel_x(position), shorten(label, _X_LABEL_LENGTH)) for position, label in x.ticks]
    y_ticks = [(pixel_y(position), shorten(label, _Y_LABEL_LENGTH)) for position, label in y.ticks]
    return Chart(
        title,
        caption,
        x=Axis(x.title, _LEFT, _RIGHT, _ticks_with_room(x_ticks)),
        y=Axis(y.title, _BOTTOM, _TOP, y_ticks),
        series=[place_series(line) for line in series],
        boxes=[place_box(box) for box in boxes],
    )


def _ticks_with_room(ticks: Ticks) -> Ticks:
    """Return every tick of the x axis, or every second or third, so that no label meets another or the chart's edge."""
    if len(ticks) < 2:
        return ticks
    label_width = _CHARACTER_WIDTH * max(printed_width(label) for _, label in ticks)
    spacing = (ticks[-1][0] - ticks[0][0]) / (len(ticks) - 1)
    stride = math.ceil((label_width + _CHARACTER_WIDTH) / max(spacing, 0.1))
    return [(x, label) for x, label in ticks[::stride] if x + _CHARACTER_WIDTH * printed_width(label) / 2 <= _WIDTH]


def shorten(text: str, length: int) -> str:
    """Return the text cut to at most this length, ending in an ellipsis if it was cut."""
    return text if len(text) <= length else text[: length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def fill_colour(share: float) -> str:
    """Return a colour from pale blue for 0, through cream, to orange for 1. Black text is legible on all of them."""
    if share < 0.5:
        start, end, fraction = _PALE_BLUE, _CREAM, share * 2
    else:
        start, end, fraction = _CREAM, _ORANGE, share * 2 - 1
    channels = [round(low + (high - low) * fraction) for low, high in zip(start, end, strict=True)]
    return "#" + "".join(f"{channel:02x}" for channel in channels)
