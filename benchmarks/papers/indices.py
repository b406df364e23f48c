"""Tables 4 to 7 and Figure 5 of Rico et al."""

from contextlib import suppress

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import load_standardised
from benchmarks.output import beside, panels, save, show
from benchmarks.published import TABLE_4, TABLE_5, TABLE_6, TABLE_7
from gx_label_noise import LabelAuditError, detectors
from gx_label_noise.declaring import WEIGHTS

# The paper used R and Weka. The last four are scikit-learn's nearest relatives of its classifiers.
CLASSIFIERS = {
    "random_forest": RandomForestClassifier(50, random_state=0),
    "svm": SVC(),
    "1nn": KNeighborsClassifier(1),
    "3nn": KNeighborsClassifier(3),
    "c45": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0),
    "lmt": LogisticRegression(max_iter=500),
    "adaboost": AdaBoostClassifier(n_estimators=10, random_state=0),
    "logitboost": GradientBoostingClassifier(
        n_estimators=10, max_depth=1, learning_rate=0.5, random_state=0
    ),
}
CLASSICAL = {
    "wilks": lambda X, y: detectors.wilks_lambda(X, y).value,
    "kta": detectors.kernel_target_alignment,
    "fsm": detectors.feature_space_measure,
}


def measure(name):
    X, y = load_standardised(name)
    y = pd.factorize(y)[0]
    graphs = {kind: detectors.build_graph(X, kind, n_jobs=1) for kind in TABLE_4}
    found = {kind: 2 * graph.n_edges / len(y) for kind, graph in graphs.items()}
    found |= {w: detectors.separability(X, y, graphs["rng"], w).cut_edge_weight for w in WEIGHTS}
    for index, compute in CLASSICAL.items():
        with suppress(LabelAuditError):  # FSM needs two classes, and Wilks more rows than features
            found[index] = compute(X, y)
    folds = KFold(10, shuffle=True, random_state=0)
    guesses = {key: cross_val_predict(model, X, y, cv=folds) for key, model in CLASSIFIERS.items()}
    guesses["majority"] = stats.mode(list(guesses.values())).mode
    return found | {key: np.mean(guess != y) for key, guess in guesses.items()}


def line(x, y):
    fit = stats.linregress(x, y)
    return fit.slope, fit.intercept, 1 - (1 - fit.rvalue**2) * (len(x) - 1) / (len(x) - 2)


def main():
    found = pd.DataFrame(Parallel(-1)(map(delayed(measure), TABLE_4.index)), TABLE_4.index)
    found["mean"] = found[list(CLASSIFIERS)].mean(axis=1)
    show(
        "Tables 4 and 6",
        pd.concat(
            [beside(TABLE_4, found, 1).replace(r"\.0 /", " /", regex=True), beside(TABLE_6, found)],
            axis=1,
        ),
    )
    show("Table 5", beside(TABLE_5, found, 2))
    lines = [line(found["connection"], found[name]) for name in TABLE_7.index]
    show("Table 7", beside(TABLE_7, pd.DataFrame(lines, TABLE_7.index, TABLE_7.columns)))

    published = TABLE_6.assign(mean=TABLE_5[list(CLASSIFIERS)].mean(axis=1))
    titles = {"connection": "J/(I+J)", "wilks": "Wilks' lambda", "kta": "KTA", "fsm": "FSM"}
    figure, plots = panels(1, 4, sharey=True)
    for axes, (index, title) in zip(plots, titles.items(), strict=True):
        for source, table, marker in (("published", published, "x"), ("measured", found, ".")):
            points = table[[index, "mean"]].dropna().to_numpy().T
            axes.plot(*points, marker, label=f"{source}, adjusted R² {line(*points)[2]:.2f}")
        axes.set(xlabel=title, ylim=(0, 0.62))
        axes.legend(fontsize=8)
    plots[0].set_ylabel("Mean classifier error")
    save(figure, "indices")
