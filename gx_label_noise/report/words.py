"""The sentences that the terminal, the report and Data Docs share."""

from gx_label_noise.report.summary import Json
from gx_label_noise.tables.findings import count_of
from gx_label_noise.tables.values import spell


def percent(share: float) -> str:
    return f"{share:.2%}" if 0.00005 <= share < 0.00995 else f"{share:.1%}"


def limit(share: float) -> str:
    """A limit, exactly as the user set it."""
    return f"{share * 100:.10g}%"


def interval(rate: Json) -> str:
    return f"{percent(rate['low'])} to {percent(rate['high'])}"


def noise_sentence(rate: Json) -> str:
    if not rate["known"]:
        return "Cannot tell how many labels are wrong: the features say nothing about the label."
    return f"An estimated {percent(rate['estimate'])} of the labels are wrong (90% interval: {interval(rate)})."


def separability_sentence(found: Json) -> str:
    sample = f", in a sample of {found['n_rows']:,} rows" if found["sampled"] else ""
    return (
        f"Cut edge weight is {found['cut_edge_weight']:.3f}{sample}; "
        f"random labels would give {found['expected']:.3f}."
    )


def method_sentence(record: Json) -> str:
    """What was checked, on which columns, and with what short cuts."""
    used = sum(column["used"] for column in record["columns"])
    parts = [
        f"Assessed {record['n_assessed']:,} of {count_of(record['n_rows'], 'row')} on {count_of(used, 'column')}"
    ]
    if record["sampled"]:
        parts.append(f"fitted on a sample of {record['sample_rows']:,}")
    if record["approximate_graph"]:
        parts.append("with an approximate graph")
    if record.get("n_confirmed"):
        parts.append(f"with {count_of(record['n_confirmed'], 'row')} settled by review")
    return ", ".join(parts) + "."


def left_out(record: Json, most: int = 12) -> list[str]:
    """A line for each reason that columns were not used."""
    by_reason: dict[str, list[str]] = {}
    for column in record["columns"]:
        if not column["used"]:
            by_reason.setdefault(column["reason"], []).append(column["name"])
    return [
        f"Left out ({reason}): {', '.join(names[:most])}"
        + (f" and {len(names) - most:,} more" if len(names) > most else "")
        for reason, names in by_reason.items()
    ]


def row_name(row: Json) -> str:
    return " / ".join(map(spell, row["id"].values()))


def part_name(part: Json) -> str:
    """The name of a class or a segment."""
    return spell(part["label"]) if "label" in part else part["segment"] or "(missing)"


def status_sentence(record: Json) -> str:
    statuses = record["statuses"]
    return f"Suspect rows: {statuses['suspect']:,}. Doubtful: {statuses['doubtful']:,}."
