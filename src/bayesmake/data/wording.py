"""Phrases that messages about data share."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

SHOWN = 5


def listed(items: Sequence[str], total: int | None = None, most: int = SHOWN) -> str:
    """Gives `a, b and c`, or the first few and how many more."""
    more = (len(items) if total is None else total) - min(len(items), most)
    shown = [*items[:most], *([f"{more:,} more"] if more else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(names: Iterable[str], most: int = SHOWN) -> str:
    return listed([f"`{shortened(name)}`" for name in names], most=most)


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shaped(shape: Sequence[object]) -> str:
    return " × ".join(map(str, shape))


def spelling_key(label: str) -> str:
    """Gives a key that is the same for one word typed in several ways."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def nearest(name: str, known: Iterable[str]) -> str | None:
    folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(shortened(name).casefold(), folded, n=1, cutoff=0.66)
    return folded[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """Gives a sentence that offers the nearest name, or else all of them."""
    known = list(known)
    if close := nearest(name, known):
        return f"Did you mean `{close}`?"
    return f"There {'is' if len(known) == 1 else 'are'} {quoted(known, 12)}." if known else "There are none."


def in_expression(name: str) -> str:
    """Gives a column's name as an expression must spell it."""
    return name if re.fullmatch(r"[^\W\d_][\w.$]*", name) else f"`{name}`"
