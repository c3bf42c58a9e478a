"""Reads programs in the syntax from before Stan 2.33, which only Stan's own old converter understands."""

import re
from pathlib import Path

from bayesmake.program.source import Source, read_source, read_text
from bayesmake.program.stanc import Rejected, run_stanc, syntax_tree
from bayesmake.program.tree import Tree
from bayesmake.toolchain import bundles

# The converter is a download, which a mere typing mistake should not cost.
_OLD_SYNTAX = re.compile(
    r"""<-|\#|(\bint|\breal|[>\]])\s*\w+\s*\[|\[[\s,]*\]\s*\w
    |(_log|_cdf|\bfabs|\bif_else|\bcov_exp_quad|\bget_lp|\bincrement_log_prob)\s*\(""",
    re.VERBOSE,
)
_CONVERT = ("--auto-format", "--canonicalize=deprecations", "--max-line-length=100")


def tree_in_any_syntax(source: Source) -> tuple[Tree, bool]:
    """Returns the tree, and whether the program had to be converted."""
    try:
        return syntax_tree(source), False
    except Rejected as new_refusal:
        if not _OLD_SYNTAX.search(source.text):
            raise
        try:
            converted = run_stanc(bundles.old_stanc(), source, *_CONVERT)
        except Rejected as old_refusal:
            # The compiler that read further has found the real mistake.
            raise max(new_refusal, old_refusal, key=lambda rejection: rejection.progress) from None
    file = f"{source.places[0].file} (converted from old syntax)"
    return syntax_tree(Source.of_text(converted, file), source), True


def upgraded(path: Path) -> str | None:
    """Returns the file in today's syntax, with its comments and `#include` lines, or None if it needs no change."""
    source = read_source(path)
    if not tree_in_any_syntax(source)[1]:
        return None
    folders = dict.fromkeys(
        str(folder.absolute()) for folder in [*(Path(at.file).parent for at in source.places), Path()]
    )
    own = Source.of_text(read_text(path), str(path))
    return run_stanc(bundles.old_stanc(), own, *_CONVERT, f"--include-paths={','.join(folders)}")
