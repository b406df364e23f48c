"""The sentences that the terminal, the report and Data Docs share."""

from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.sections import CutEdges, Rate, Record, Scores, TableRate
from gx_label_noise.wording import count_of, percent


def interval(rate: Rate) -> str:
    return f"{percent(rate.low)} to {percent(rate.high)}"


def noise_sentence(rate: TableRate) -> str:
    if not rate.known:
        return "Cannot tell how many labels are wrong: the features say nothing about the label."
    return f"An estimated {percent(rate.estimate)} of the labels are wrong (90% interval: {interval(rate)})."


def separability_sentence(found: CutEdges) -> str:
    sample = f", in a sample of {found.n_rows:,} rows" if found.sampled else ""
    return (
        f"Cut edge weight is {found.cut_edge_weight:.3f}{sample}; "
        f"random labels would give {found.expected:.3f}."
    )


def status_sentence(scores: Scores) -> str:
    counts = f"Suspect rows: {scores.statuses.suspect:,}. Doubtful: {scores.statuses.doubtful:,}."
    if scores.method == "consensus":
        return counts
    return f"{counts} Those are by the {scores.method} method; rates are by the consensus method."


def method_sentence(result: AuditResult) -> str:
    """What was checked, on which columns, and with what short cuts."""
    record = result.record
    columns = count_of(sum(column.used for column in record.columns), "column")
    parts = [f"Assessed {record.n_assessed:,} of {count_of(record.n_rows, 'row')} on {columns}"]
    if record.sampled:
        parts.append(f"fitted on a sample of {record.sample_rows:,}")
    if record.approximate_graph:
        parts.append("with an approximate graph")
    if result.scores and result.scores.n_confirmed:
        parts.append(f"with {count_of(result.scores.n_confirmed, 'row')} settled by review")
    return ", ".join(parts) + "."


def left_out(record: Record, most: int = 12) -> list[str]:
    """A line for each reason that columns were not used."""
    by_reason: dict[str | None, list[str]] = {}
    for column in record.columns:
        if not column.used:
            by_reason.setdefault(column.reason, []).append(column.name)
    return [
        f"Left out ({reason}): {', '.join(names[:most])}"
        + (f" and {len(names) - most:,} more" if len(names) > most else "")
        for reason, names in by_reason.items()
    ]
