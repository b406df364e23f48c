"""How pages show tags."""

from gx_label_noise.kinds.presentation import Entry, Presentation


class _Tags(Presentation):
    entry = Entry(
        "Edit the list of tags",
        'Type a list, as in ["rock", "jazz"].',
        r'^\[\s*("([^"\\]|\\.)*"\s*(,\s*(?=")|(?=\])))*\]$',
        starts_from_label=True,
    )
    rates_title = "Wrong labels by tag"
    rates_note = "Of all rows, the share in which each tag is missing or extra."


PRESENTATION = _Tags()
