"""The named values of options. Nothing heavy is imported here, so `--help` can list them."""

GRAPHS = ("rng", "gabriel", "knn", "nearest", "mst", "urquhart", "delaunay")
METRICS = ("euclidean", "cosine")
WEIGHTS = ("connection", "distance", "rank")
TESTS = ("normal", "simulation", "permutation")
METHODS = ("consensus", "cut_edge", "relaxation", "margin")
TASKS = ("class", "number", "tags")
LABELLERS = ("records", "people", "model")
LEVELS = ("nominal", "ordinal", "interval")
BOUNDS = ("interval", "estimate", "low", "high", "ceiling")
ROLES = (
    "number",
    "category",
    "bool",
    "date",
    "text",
    "embedding",
    "image",
    "identifier",
    "constant",
)

STATUSES = ("trusted", "doubtful", "suspect", "unassessed")
TRUSTED, DOUBTFUL, SUSPECT, UNASSESSED = range(4)
