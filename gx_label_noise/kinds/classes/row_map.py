"""The map of a table's rows, coloured by class."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import one_openmp_thread
from gx_label_noise.report.plotting import INK, PALE, chart, new_axes
from gx_label_noise.results.sections import MappedRow
from gx_label_noise.wording import shortened


def flattened(points: Array) -> Array:
    """t-SNE, or the points themselves if they are flat already. Jitter shows equal rows."""
    jitter = np.random.default_rng(0).normal(size=(len(points), max(2, points.shape[1])))
    points = (
        np.pad(points, [(0, 0), (0, jitter.shape[1] - points.shape[1])])
        + 0.01 * jitter * points.std()
    )
    if len(points) < 3:
        return points[:, :2]
    with one_openmp_thread():
        points = PCA(min(30, *points.shape), random_state=0).fit_transform(points)
        if points.shape[1] == 2 or len(points) < 50:
            return points[:, :2]
        return np.asarray(
            TSNE(perplexity=min(30, len(points) / 5), max_iter=450, random_state=0).fit_transform(
                points
            )
        )


@chart
def row_map(rows: Sequence[MappedRow]) -> Axes:
    """Rows in two dimensions, coloured by given label, with suspects ringed."""
    places = np.array([(row.x, row.y) for row in rows])
    labels = np.array([row.label for row in rows], object)
    suspect = np.array([row.suspect for row in rows])
    axes = new_axes(4.6, 7.6)
    names, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    coloured = np.sort(np.argsort(-counts, kind="stable")[:18])
    palette = matplotlib.colormaps["tab20"](np.r_[0:14:2, 16:20:2, 1:14:2, 17:20:2])
    style: dict[str, Any] = {
        "s": 16 if len(places) < 800 else 8,
        "linewidths": 0,
        "rasterized": True,
    }
    handles = [
        axes.scatter(*places[codes == code].T, color=colour, **style)
        for code, colour in zip(coloured, palette, strict=False)
    ]
    titles = shortened([names[code] for code in coloured], 20)
    if len(names) > len(coloured):
        handles.append(
            axes.scatter(*places[~np.isin(codes, coloured)].T, color=PALE, zorder=0, **style)
        )
        titles.append(f"{len(names) - len(coloured):,} other classes")
    handles.append(
        axes.scatter(
            places[suspect, 0],
            places[suspect, 1],
            s=46,
            facecolors="none",
            edgecolors=INK,
            linewidths=0.7,
            rasterized=True,
        )
    )
    axes.legend(
        handles,
        [f" {title}" for title in (*titles, "Suspect")],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        markerscale=1.4,
    )
    axes.set_axis_off()
    return axes
