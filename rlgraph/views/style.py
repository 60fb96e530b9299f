"""The colours and sizes of curves, whichever library draws them."""

# Six of Okabe and Ito's colours, which colour-blind readers can tell apart, and four more.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#000000", "#7f3c8d", "#8c6d31", "#999999"),
)
GRID = "#e8edf2"
FEW_POINTS = 30  # Up to here, a curve marks each.
# In inches. Fixed margins cost nothing, unlike a layout engine.
PANEL_WIDTH, PANEL_HEIGHT, LEFT, RIGHT, ABOVE, BELOW = 4.0, 2.7, 0.7, 0.15, 0.35, 0.5
HEADING = 0.4


def column_count(panels: int) -> int:
    return 2 if panels <= 2 or panels == 4 else 3


def tick_text(value: float) -> str:
    return f"{value:.6g}".replace("-", "−")
