"""Text for the screen. What users wrote becomes `Content` here, and so is never read as markup."""

import math

from textual.content import Content

MISSING = "–"
# A terminal would obey control characters, so they are shown as their Unicode pictures.
PICTURES = {code: 0x2400 + code for code in range(32)} | dict.fromkeys(range(127, 160), 0xFFFD)


def plain(value: object, style: str = "") -> Content:
    """`value` on one line, exactly as it is."""
    return Content.styled(str(value).translate(PICTURES), style)


def elided(text: Content, width: int) -> Content:
    """Cut in the middle, since long labels often differ only at their ends."""
    if len(text) <= width:
        return text
    return text[: max(width - 1, 0) // 2] + "…" + text[len(text) - width // 2 :]


def paragraphs(text: str, style: str = "") -> Content:
    return Content("\n").join(plain(line, style) for line in text.expandtabs().splitlines())


def muted(value: object) -> Content:
    return plain(value, "$muted")


def dotted(*parts: Content | str | None) -> Content:
    """The parts that are not empty, with dots between."""
    shown = [plain(part) if isinstance(part, str) else part for part in parts if part]
    return muted(" · ").join(shown)


def number(value: float | None, digits: int = 3) -> str:
    """About `digits` significant digits, in few columns: 0.0123, 45.6, 7890, 12.3k, 1e-7."""
    if value is None:
        return MISSING
    size = abs(value)
    if not math.isfinite(value) or size == 0:
        return f"{value + 0:g}"
    if not 1e-3 <= size < 1e12:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{float(mantissa):.{digits}g}e{int(exponent)}"
    for unit, suffix, least in ((1e9, "G", 1e9), (1e6, "M", 1e6), (1e3, "k", 1e4)):
        if size >= least:
            return number(value / unit, digits) + suffix
    return f"{value:.{max(digits, len(f'{size:.0f}'))}g}"


def duration(seconds: float | None) -> str:
    """42s, 3m07s, 2h05m or 3d04h."""
    if seconds is None:
        return MISSING
    whole = round(seconds)
    for large, small, names in ((86_400, 3600, "dh"), (3600, 60, "hm"), (60, 1, "ms")):
        if whole >= large:
            return f"{whole // large}{names[0]}{whole % large // small:02}{names[1]}"
    return f"{whole}s"


def bar(share: float, width: int, style: str) -> Content:
    """A gauge filled to `share` of `width` cells."""
    halves = round(2 * width * min(max(share, 0), 1))
    filled = "━" * (halves // 2) + "╸" * (halves % 2)
    return Content.assemble((filled, style), ("━" * (width - len(filled)), "$rule"))
