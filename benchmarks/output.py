"""Tables for the terminal and plots for the docs."""

from pathlib import Path

from matplotlib.figure import Figure

IMAGES = Path(__file__).parents[1] / "docs" / "img"


def show(title, table, **options):
    print(f"\n### {title}\n\n{table.to_markdown(disable_numparse=True, **options)}", flush=True)


def beside(published, measured, digits=3):
    """Cells of "published / measured"."""
    form = lambda value: f"{value:.{digits}f}" if value == value else "-"  # noqa: E731
    return published.map(form) + " / " + measured.loc[published.index, published.columns].map(form)


def panels(rows, columns, height=2.7, **options):
    figure = Figure(figsize=(3.1 * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def save(figure, name):
    figure.savefig(IMAGES / f"{name}.png", dpi=90)
