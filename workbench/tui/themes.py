"""A dark and a light theme. Series take hues after Okabe and Ito's colour-blind palette."""

from textual.theme import Theme

SERIES = 8


def series_colour(index: int) -> str:
    """The theme's variable for the `index`-th line of a chart."""
    return f"$series-{index % SERIES}"


def _variables(series: str, *, muted: str, rule: str, cursor: str, primary: str) -> dict[str, str]:
    return {f"series-{index}": colour for index, colour in enumerate(series.split())} | {
        "muted": muted,
        "rule": rule,
        "cursor": cursor,
        "border": primary,
        "border-blurred": rule,
        "scrollbar": rule,
        "scrollbar-hover": muted,
        "scrollbar-active": primary,
        "scrollbar-background": "transparent",
        "scrollbar-background-hover": "transparent",
        "scrollbar-background-active": "transparent",
        "scrollbar-corner-color": "transparent",
    }


DARK = Theme(
    name="dark",
    dark=True,
    primary="#56b4e9",
    accent="#e69f00",
    success="#3ec9a0",
    warning="#e69f00",
    error="#f47067",
    foreground="#d8dee9",
    background="#11151c",
    surface="#1a202a",
    panel="#222a37",
    variables=_variables(
        "#56b4e9 #e69f00 #3ec9a0 #e08fbe #f0e442 #9a8cff #f0703a #b8c0cc",
        muted="#8792a5",
        rule="#384254",
        cursor="#24405c",
        primary="#56b4e9",
    ),
)

LIGHT = Theme(
    name="light",
    dark=False,
    primary="#0068a8",
    accent="#b36200",
    success="#007a59",
    warning="#b36200",
    error="#c42b2b",
    foreground="#1f2630",
    background="#fcfcfa",
    surface="#f0f1f1",
    panel="#e3e6ea",
    variables=_variables(
        "#0072b2 #c77700 #008a64 #b8508a #7d7400 #6650d8 #c94a12 #4a5361",
        muted="#5f6a7a",
        rule="#bcc3cd",
        cursor="#cfe5f7",
        primary="#0068a8",
    ),
)
