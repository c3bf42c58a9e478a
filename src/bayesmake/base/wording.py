"""Makes the phrases that messages and the report share."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

MOST_LISTED = 5
MISSING = "–"


def listed(items: Sequence[str], most: int = MOST_LISTED, code: bool = False, total: int | None = None) -> str:
    """Writes `a, b and c`, or `a, b and 12 more`. Give the `total` if the items are only the first few."""
    total = total or len(items)
    words = [f"`{item}`" if code else item for item in items[: total if total <= most + 1 else most]]
    if len(words) < total:
        words.append(f"{count(total - len(words))} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(names: Iterable[str], most: int = MOST_LISTED) -> str:
    return listed([shortened(name) for name in names], most, code=True)


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def count(number: float, noun: str = "", plural: str = "") -> str:
    """Writes `4,000 draws` or `1 chain`, or the number alone if there is no noun."""
    if not math.isfinite(number):
        return MISSING if math.isnan(number) else "∞"
    word = noun if round(number) == 1 else plural or (noun and f"{noun}s")
    return f"{round(number):,} {word}".rstrip()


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
    if not known:
        return "There are none."
    return f"The {'one choice is' if len(known) == 1 else 'choices are'} {quoted(known, 30)}."


def in_expression(name: str) -> str:
    """Gives a column's name as an expression must spell it."""
    return name if re.fullmatch(r"[^\W\d_][\w.$]*", name) else f"`{name}`"
