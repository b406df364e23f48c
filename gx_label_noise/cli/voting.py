"""The `votes` command."""

from dataclasses import replace
from typing import Any

from gx_label_noise.api.votes import audit_votes
from gx_label_noise.cli.outputs import Outputs, Run
from gx_label_noise.cli.reading import Input, file_options
from gx_label_noise.io.files import Reading, read_table
from gx_label_noise.io.output import require_writable
from gx_label_noise.io.review_file import require_no_review, write_sheet
from gx_label_noise.results.check import Check
from gx_label_noise.tables.identity import heading


def votes(file: str, label: str, output: str | None, **given: Any) -> int:
    outputs = Outputs(*map(given.pop, Outputs._fields))
    limits = {name: given.pop(name) for name in ("min_agreement", "max_annotator_error")}
    outputs.require_writable([file, given["features"], output])
    if output:
        require_writable(output, [file, given["features"]])
        require_no_review(output)
    name = given["data_name"] = given["data_name"] or ("standard input" if file == "-" else file)

    def work() -> Run:
        table, item = Input(file, file_options(given)), given["item_column"]
        if given["features"]:
            layout = table.another(given["features"]).layout
            given["features"] = read_table(
                given["features"], layout, Reading(item, (), lambda n: n != item)
            )
        source = read_table(file, table.layout, Reading(label, (item, given["annotator_column"])))
        crowd = audit_votes(source, label, **given)
        verdict = crowd.verdict(**limits)
        if output:
            write_sheet(
                crowd.items.rename_axis(heading(item, crowd.items.columns)).reset_index(), output
            )
        if outputs.suspects:
            crowd.export_suspects(outputs.suspects, top=outputs.top)
        return Run([Check(replace(crowd.result, verdict=verdict))])

    return outputs.of_run(label, name, given["batch_date"], work)
