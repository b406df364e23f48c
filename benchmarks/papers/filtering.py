"""Section 6 of Rico et al.: test error after dropping the suspects from noisy training folds."""

from itertools import product

import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.model_selection import KFold

from benchmarks.datasets import load_standardised
from benchmarks.output import panels, save, show
from benchmarks.papers.indices import CLASSIFIERS
from benchmarks.papers.noisy_labels import DETECTORS
from gx_label_noise.detectors import LabelCleaner, corrupt_labels

SETS, MODELS = ["spambase", "twonorm", "waveform"], ["svm", "random_forest", "1nn", "adaboost"]
NOISE = [0, 0.1, 0.25, 0.4]


def errors(name, noise, fold):
    X, y = load_standardised(name)
    y = pd.factorize(y)[0]
    train, test = list(KFold(10, shuffle=True, random_state=0).split(X))[fold]
    noisy = X[train], corrupt_labels(y[train], noise, random_state=fold)
    cleaned = {key: LabelCleaner(d(n_jobs=1)).fit_resample(*noisy) for key, d in DETECTORS.items()}
    return [
        (name, model, noise, key, 1 - clone(CLASSIFIERS[model]).fit(*data).score(X[test], y[test]))
        for (key, data), model in product({"unfiltered": noisy, **cleaned}.items(), MODELS)
    ]


def main():
    found = Parallel(-1)(delayed(errors)(*case) for case in product(SETS, NOISE, range(10)))
    table = pd.DataFrame(
        [row for rows in found for row in rows],
        columns=["set", "model", "noise", "filter", "error"],
    )
    table = table.pivot_table("error", ["set", "model", "noise"], "filter")[
        ["unfiltered", *DETECTORS]
    ]
    figure, plots = panels(3, 4, height=2.2, sharex=True, sharey="row")
    for axes, (name, model) in zip(plots.flat, product(SETS, MODELS), strict=True):
        axes.plot(NOISE, table.loc[name, model], ".-", label=list(table.columns))
        axes.set_title(f"{name}, {model}", fontsize=10)
    plots[0, 0].legend()
    figure.supxlabel("Share of training labels that are wrong")
    figure.supylabel("Test error")
    save(figure, "filtering")
    show(
        "Test error at 25% noise",
        table.xs(0.25, level="noise").map("{:.1%}".format).reset_index(),
        index=False,
    )
