"""Reads the bands of a sheet's tables as a person would."""

import re


def within(values, band):
    """Which values are in a band, by a plain reading of its words."""
    numbers = [float(text) / (100 if sign else 1) for text, sign in re.findall(r"(-?[\d.]+)(%?)", band)]
    low, high = numbers[0], numbers[-1]
    return {
        "up to #": values <= high,
        "over # to #": (values > low) & (values <= high),
        "over #": values > low,
        "#": values == low,
        "# or less": values <= high,
        "from # to #": values.between(low, high),
        "# or more": values >= low,
    }[re.sub(r"-?[\d.]+%?", "#", band)]
