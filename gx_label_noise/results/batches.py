"""Which runs of a history are about the same batch. Only the last of them counts."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.sections import Record


def _names_of(record: Record) -> Iterator[Hashable]:
    """A batch is known by its content, and by its date and name if it was given a date."""
    if record.fingerprint:
        yield record.label, record.basis, record.fingerprint
    if record.batch_date:
        yield record.label, record.basis, record.batch_date, record.data_name


def last_of_each(
    runs: Sequence[AuditResult], stays: Callable[[Record], bool] = lambda _: False
) -> list[AuditResult]:
    """By date, without the runs that a later one replaced. `runs` are in the order that they were kept."""
    seen, kept = set[Hashable](), []
    for run in reversed(runs):
        record, names = run.record, set(_names_of(run.record))
        if stays(record) or seen.isdisjoint(names):
            kept.append(run)
        # A run that gave no result has no basis, and any later run of its batch replaces it.
        seen |= names | {(record.label, None, record.batch_date, record.data_name)}
    kept.reverse()  # so that runs of one second stay in their order
    return sorted(kept, key=lambda run: (run.record.day, run.record.created or ""))


def as_listed(runs: Sequence[AuditResult]) -> list[AuditResult]:
    """Runs that were given no date are a log, and all stay."""
    return last_of_each(runs, stays=lambda record: record.batch_date is None)


def with_known_dates(runs: Sequence[AuditResult]) -> Iterator[AuditResult]:
    """A batch that is checked again without a date keeps the date that it had."""
    dates: dict[Hashable, str] = {}
    for run in runs:
        record = run.record
        if record.batch_date and record.fingerprint:
            dates[record.fingerprint] = record.batch_date
        yield run.dated(record.batch_date or dates.get(record.fingerprint))


def outdated_spot_checks(runs: Sequence[AuditResult]) -> set[tuple[str, str | None]]:
    """The date and name of each batch that a check found changed after its last spot check."""
    contents: dict[Hashable, str] = {}
    reviewed, outdated = set(), set()
    for run in runs:
        record = run.record
        batch = record.day, record.data_name
        if run.spot_check:
            reviewed.add(batch)
            outdated.discard(batch)
        elif record.fingerprint and record.batch_date:
            # A fingerprint covers the features, so only checks of the same columns can be compared.
            check = batch, record.basis, tuple(c.name for c in record.columns if c.used)
            if contents.get(check, record.fingerprint) != record.fingerprint and batch in reviewed:
                outdated.add(batch)
            contents[check] = record.fingerprint
    return outdated
