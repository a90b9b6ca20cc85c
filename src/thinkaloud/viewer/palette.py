"""The named colours of pages, GIFs and the terminal."""

from typing import NamedTuple


class Colour(NamedTuple):
    light: str
    dark: str


PALETTE = {
    "paper": Colour("#f6f5f1", "#111318"),
    "card": Colour("#ffffff", "#1a1d24"),
    "rule": Colour("#e2e0d9", "#2c313c"),
    "ink": Colour("#1d2129", "#e9ebf0"),
    "muted": Colour("#636a76", "#99a1b1"),
    "accent": Colour("#4549d0", "#9ba3ff"),
    "good": Colour("#17754a", "#5cd398"),
    "bad": Colour("#bf3226", "#ff8b7e"),
    "warning": Colour("#8f5a00", "#f2bd5a"),
    "orange": Colour("#d96c0b", "#ffa852"),
    "floor": Colour("#f3f3f5", "#14161c"),
    "grid": Colour("#d2d4e0", "#222630"),
    "seen": Colour("#dfe2ff", "#30365c"),
    "marker": Colour("#f7dc8f", "#6b5720"),
    "wall": Colour("#454b59", "#596276"),
    # Minigrid's colours, which missions name.
    "red": Colour("#d9382e", "#ff6b61"),
    "green": Colour("#1c9150", "#46cc80"),
    "blue": Colour("#226be0", "#5c9dff"),
    "purple": Colour("#9440d6", "#c283ff"),
    "yellow": Colour("#e6ac00", "#ffd64a"),
    "grey": Colour("#969ca8", "#a9afbb"),
}


def colours(dark: bool) -> dict[str, str]:
    return {name: colour.dark if dark else colour.light for name, colour in PALETTE.items()}
