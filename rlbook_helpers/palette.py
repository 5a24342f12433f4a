"""Okabe and Ito's colours, which colour-blind readers can tell apart."""

BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
)
GREY = "#666666"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "#000000")


def tint(colour: str) -> str:
    """A pale shade, on which black text can be read."""
    return "#" + "".join(f"{255 - (255 - part) * 3 // 10:02x}" for part in bytes.fromhex(colour[1:]))
