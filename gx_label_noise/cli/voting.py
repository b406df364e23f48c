"""The `votes` command."""

import json
from dataclasses import replace
from typing import Any

from gx_label_noise.api.votes import audit_votes
from gx_label_noise.cli.outputs import Outputs, Run
from gx_label_noise.cli.reading import Input, file_options
from gx_label_noise.data.files import Wanted, open_file, read_table, source_in
from gx_label_noise.data.keys import heading
from gx_label_noise.data.label_studio import ANNOTATOR, ITEM, StudioExport
from gx_label_noise.data.output import Output
from gx_label_noise.io.review_file import ITEMS, write_sheet
from gx_label_noise.kinds.registry import kind_for
from gx_label_noise.naming import parts_of
from gx_label_noise.options import VoteOptions
from gx_label_noise.results.check import Check

_TASKS = {"nominal": "class", "ordinal": "number", "interval": "number", "tags": "tags"}
"""How a file's cells are read for each scale."""


def votes(file: str, label: str, output: str | None, **given: Any) -> int:
    limits = {name: given.pop(name) for name in ("min_agreement", "max_annotator_error")}
    inputs = [file, given["features"]]
    outputs = Outputs.taken_from(given, [*inputs, output])
    name = given["data_name"] = given["data_name"] or ("standard input" if file == "-" else file)

    def work() -> Run:
        if output:
            Output(output, ITEMS, inputs).require_free()
        table = Input(file, replace(file_options(given), every_annotation=True))
        opened = open_file(file, table.layout, label)
        if isinstance(opened, StudioExport):
            given["item_column"] = given["item_column"] or ITEM
            given["annotator_column"] = given["annotator_column"] or ANNOTATOR
        item, scale = given["item_column"], VoteOptions(label, **given).scale
        if given["features"]:
            layout = table.another(given["features"]).layout
            given["features"] = read_table(
                given["features"], layout, Wanted(item or "row", (), lambda n: n != item)
            )
        named = [*parts_of(label), *filter(None, [item, given["annotator_column"]])]
        format = kind_for(_TASKS[scale], given["tag_separator"]).format
        source = source_in(opened, table.layout, Wanted(label, named, kind=format))
        crowd = audit_votes(source, label, **given)
        verdict = crowd.verdict(**limits)
        if output:
            items = crowd.items.map(
                lambda cell: json.dumps(cell) if isinstance(cell, list) else cell
            )
            name_of_items = heading(items.index.name, items.columns)
            write_sheet(
                items.rename_axis(name_of_items).reset_index(), Output(output, ITEMS, inputs)
            )
        if outputs.suspects:
            crowd.export_suspects(outputs.suspects, top=outputs.top)
        return Run([Check(replace(crowd.result, verdict=verdict))])

    return outputs.of_run(label, name, given["batch_date"], work)
