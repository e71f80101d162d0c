"""Small charts as coordinates. templates/html/charts.html.j2 draws them as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

LEFT, RIGHT, TOP, BOTTOM = 70, 428, 26, 232  # of the plotting area

Ticks = Sequence[tuple[float, str]]


class Series(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]
    style: str  # a class in the style sheet
    joined: bool = True


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    label: str = ""


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Ticks

    @classmethod
    def around(cls, title: str, values: Sequence[float], form: str = "{:g}") -> "Axis":
        """With ticks at round numbers."""
        low, high = min(values), max(values)
        span = (high - low) or abs(high) or 1.0
        power = 10 ** math.floor(math.log10(span / 4))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= span / 5)
        first, last = math.floor(low / step), max(math.ceil(high / step), math.floor(low / step) + 1)
        return cls(
            title,
            first * step,
            last * step,
            [(n * step, form.format(n * step)) for n in range(first, last + 1)],
        )

    @classmethod
    def of_labels(cls, title: str, labels: Sequence[str]) -> "Axis":
        """Label n is at n. Of many, only some are shown."""
        every = -(-len(labels) // 9)
        return cls(
            title,
            -0.5,
            len(labels) - 0.5,
            [(at, label) for at, label in enumerate(labels) if at % every == 0],
        )

    def scale(self, start: float, end: float) -> Callable[[float], float]:
        return lambda value: round(start + (value - self.low) / (self.high - self.low) * (end - start), 1)


@dataclass(frozen=True)
class Chart:
    """In pixels."""

    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series] = ()
    boxes: Sequence[Box] = field(default_factory=list)


def chart(
    title: str, caption: str, x: Axis, y: Axis, series: Sequence[Series] = (), boxes: Sequence[Box] = ()
) -> Chart:
    """From the axes' own units."""
    across, up = x.scale(LEFT, RIGHT), y.scale(BOTTOM, TOP)
    return Chart(
        title,
        caption,
        Axis(x.title, LEFT, RIGHT, [(across(at), shortened(label, 11)) for at, label in x.ticks]),
        Axis(y.title, BOTTOM, TOP, [(up(at), shortened(label, 9)) for at, label in y.ticks]),
        [each._replace(points=[(across(a), up(b)) for a, b in each.points]) for each in series],
        [
            box._replace(
                x=across(box.x),
                y=up(box.y + box.height),
                width=round(across(box.x + box.width) - across(box.x), 1),
                height=round(up(box.y) - up(box.y + box.height), 1),
            )
            for box in boxes
        ],
    )


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def shade(share: float) -> str:
    """From pale blue for 0, through cream, to orange for 1. Black text reads on all of it."""
    stops = ((198, 222, 241), (253, 245, 222), (240, 148, 92))
    part = min(1, int(share * 2))
    return "#" + "".join(
        f"{round(a + (b - a) * (share * 2 - part)):02x}" for a, b in zip(*stops[part : part + 2], strict=True)
    )
