"""The command line. Nothing heavy is imported until a command runs, so `--help` is instant."""

from gx_label_noise.cli.commands import main

__all__ = ["main"]
