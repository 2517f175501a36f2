"""Results as Markdown rows and as a chart."""

from html import escape
from pathlib import Path


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def heading(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: str | float) -> None:
    print("| " + " | ".join(cell if isinstance(cell, str) else figure(cell) for cell in cells) + " |", flush=True)


def write_chart(path: Path, panels: dict[str, dict[str, float]]) -> None:
    """A panel of bars for each title, two to a row, in colours that read on light and dark pages."""
    parts = []
    for index, (title, bars) in enumerate(panels.items()):
        left, top = index % 2 * 440, index // 2 * 120 + 20
        parts.append(f'<text x="{left}" y="{top}" font-weight="bold">{escape(title)}</text>')
        for line, (label, value) in enumerate(bars.items()):
            y, width = top + 12 + line * 24, 200 * value / max(bars.values())
            colour = "#2f81f7" if label.startswith("millrace") else "#8b949e"
            parts.append(f'<text x="{left}" y="{y + 13}">{escape(label)}</text>')
            parts.append(f'<rect x="{left + 160}" y="{y}" width="{width:.1f}" height="17" rx="2" fill="{colour}"/>')
            parts.append(f'<text x="{left + 166 + width:.1f}" y="{y + 13}">{figure(value)}</text>')
    size = f'width="880" height="{(len(panels) + 1) // 2 * 120}"'
    style = 'font-family="sans-serif" font-size="13" fill="#768390"'
    path.write_text("\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"]))
