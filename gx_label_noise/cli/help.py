"""Commands whose help groups their flags by task, and that drop no flag in silence."""

from collections import Counter

import click

_GROUPS = {
    "Say what the labels are": """--label --task --tag-separator --real-value --labelled-by --item --annotator
        --level""",
    "Set the limit": """--max-noise-rate --bound --by --min-agreement --max-annotator-error --max-unassessed
        --confidence --suite --batch-size""",
    "Write the results": """--output --report --suspects --top --show --json --junit --markdown --data-name""",
    "Describe the other columns": """--id --feature --features --exclude --group --role --text-encoder
        --image-encoder""",
    "Bring more evidence": """--reference --spot-check --review --allow-unknown-ids --probability --rows --extend
        --second-opinion""",
    "Keep a history": "--history --batch-date --since --until",
    "Read an unusual file": """--format --separator --encoding --sheet --header-row --decimal --thousands
        --date-format --missing""",
    "Tune the method": """--method --param --threshold --graph --weights --graph-param --max-fit-rows
        --random-state --n-jobs""",
}
_GROUP_OF = {flag: title for title, flags in _GROUPS.items() for flag in flags.split()}
_REST = "Other"


class Command(click.Command):
    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {title: [] for title in (*_GROUPS, _REST)}
        order = {flag: place for place, flag in enumerate(_GROUP_OF)}
        for flag in sorted(self.get_params(context), key=lambda each: order.get(each.opts[0], 0)):
            if isinstance(flag, click.Option) and (line := flag.get_help_record(context)):
                groups[_GROUP_OF.get(flag.opts[0], _REST)].append(line)
        for title, lines in groups.items():
            if lines:
                with formatter.section(title):
                    formatter.write_dl(lines)

    def get_short_help_str(self, limit: int = 0) -> str:
        """The whole first sentence, which the list of commands then wraps."""
        return super().get_short_help_str(len(self.help or ""))

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        """Of a flag that takes one value, the last counts. That must not go unsaid."""
        for flag, times in Counter(self.make_parser(context).parse_args(list(args))[2]).items():
            if times > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                note = f"Note: {flag.opts[0]} is given {times} times, and only the last one counts."
                click.echo(note, err=True)
        return super().parse_args(context, args)


class Commands(click.Group):
    command_class = Command
