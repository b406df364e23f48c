"""How pages show tags."""

from operator import or_

import pandas as pd

from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source
from gx_label_noise.kinds.presentation import Entry, Presentation
from gx_label_noise.kinds.tags.format import cells_in


class _Tags(Presentation):
    entry = Entry("", "")
    rates_title = "Wrong labels by tag"
    rates_note = "Of all rows, the share in which each tag is missing or extra."

    def entry_for(self, source: Source, layout: Layout) -> Entry:
        def tags_of(chunk: pd.DataFrame, _: None) -> set[str]:
            return {tag for cell in cells_in(chunk[layout.label], layout.format) for tag in cell}

        tags = source.select([layout.label]).fold(tags_of, or_)
        return self.entry._replace(tags=tuple(sorted(tags or ())))


PRESENTATION = _Tags()
