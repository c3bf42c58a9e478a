"""The `bayesmake` command. Each subcommand imports what it needs, so that all start quickly."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from bayesmake.base.errors import UserError
from bayesmake.base.paths import DEFAULT_CONFIG


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="bayesmake", description="The whole Bayesian workflow, from a Stan program and a data file to a report."
    )
    top.add_argument("--version", action="store_true", help="show the version")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, allow_abbrev=False)

    command("init", "write an example study that runs as it is").add_argument("folder", type=Path, metavar="DIR")
    command("run", "run the study in this folder; other options and targets go to snakemake")
    for name, text in [
        ("check", "check config, programs and data against each other, with no compile"),
        ("report", "render the report from stored results, never sampling"),
    ]:
        command(name, text).add_argument("--configfile", type=Path, default=DEFAULT_CONFIG, metavar="F")
    clean = command("clean", "free the space that earlier results take in the store")
    clean.add_argument("--configfile", type=Path, default=DEFAULT_CONFIG, metavar="F")
    clean.add_argument("-n", "--dry-run", action="store_true", help="list the earlier draws, and remove nothing")
    command("setup", "install the toolchain ahead of time")
    upgrade = command("upgrade", "rewrite programs from before Stan 2.33 in today's syntax")
    upgrade.add_argument("files", type=Path, nargs="+", metavar="FILE.stan")
    return top


def main(words: list[str] | None = None) -> int:
    top = parser()
    known, others = top.parse_known_args(words)
    arguments = vars(known)
    command, wants_version = arguments.pop("command"), arguments.pop("version")
    if command == "run":
        arguments["options"] = others
    elif others:
        top.error(f"unrecognised arguments: {' '.join(others)}")
    if wants_version:
        from importlib.metadata import version

        print(f"bayesmake {version('bayesmake')}")
        return 0
    if command is None:
        top.print_help()
        return 2
    try:
        import_module(f"bayesmake.commands.{command}").main(**arguments)
    except UserError as error:
        print(error, file=sys.stderr)
        return 1
    except OSError as error:
        print(f"{error.filename or 'bayesmake'}: {error.strerror or error}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
