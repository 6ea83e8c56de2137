"""Figures as text, with no more digits than their intervals support."""

import math
from collections.abc import Sequence
from typing import Any


def number(value: Any) -> str:
    if value is None:
        return "n/a"
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def _rounded(values: Sequence[float], reach: float) -> tuple[list[str], str]:
    """To the second digit of `reach`. Extreme sizes share a power of ten, which is returned."""
    last, size = int(f"{reach:.1e}".partition("e")[2]) - 1, max(map(abs, [*values, reach]))
    power = 0 if 1e-4 <= size < 1e9 else math.floor(math.log10(size))
    digits = max(power - last, 0)
    texts = [f"{round(value, -last) / 10**power + 0.0:.{digits}f}" for value in values]
    return texts, f"e{power}" if power else ""


def estimate(mean: float | None, interval: Sequence[float | None]) -> str:
    """With ± where that describes the interval. A figure that has no error gets none."""
    low, high = interval
    if mean is None or low is None or high is None or high - low <= 1e-7 * abs(mean):
        return number(mean)
    reach = (high - low) / 2
    if abs(high + low - 2 * mean) > 0.2 * reach or low >= 0 > mean - reach:
        texts, power = _rounded([mean, low, high], reach)
        return "{} [{}, {}]".format(*(text + power for text in texts))
    (centre, error), power = _rounded([mean, reach], reach)
    return f"({centre} ± {error}){power}" if power else f"{centre} ± {error}"
