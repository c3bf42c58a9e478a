"""Sorts text as R does in an English UTF-8 locale, which is in Unicode's order, but the same on every machine.

Letters decide first, then accents, then case. Spaces and signs count, and come before digits.
"""

import functools
import unicodedata
from collections.abc import Iterable

_SIGNS = "\t\n\v\f\r _-‐‒–—―,;:!¡?¿.·'‹›\"«»()[]{}‖§¶@*/\\&#%‰‱†‡•‣‧′`´^¯¨¸°©®←→↔↑↓∆+±÷×<=>¬|¦~−⁄√∞≈≤≥¤¢$£¥€₹"
_LETTERS = (
    "0123456789abcdeəɛfghiıjklmnŋoɔpqĸrstŧuvwxyzþαβγδεζηθικλμνξοπρστυφχψω"
    "абвгғдђеєәжзѕиійјкқлљмнңњоөпрстћуүұфхһцчџшщъыьэюя"
)
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335\u0336"
_DECOMPOSED = {
    **{"æ": "a\u0336e", "œ": "o\u0336e", "ß": "s\u0336s", "ø": "o\u0338", "ð": "d\u0336", "ґ": "г\u0336"},
    **{"đ": "d\u0335", "ħ": "h\u0335", "ł": "l\u0335", "ŀ": "l\u0336", "ς": "σ"},
    **{quote: "'" + chr(0x0340 + place) for place, quote in enumerate("‘’‚‛")},
    **{quote: '"' + chr(0x0340 + place) for place, quote in enumerate("“”„‟")},
}
"""Unicode sorts these characters otherwise than it decomposes them."""

_RANKS = {character: rank for rank, character in enumerate(_SIGNS + _LETTERS)}
_KATAKANA, _TO_HIRAGANA = range(0x30A1, 0x30F7), 0x60
_PLAIN = "\0"

Weights = tuple[str, str, str]


def alphabetical(labels: Iterable[str]) -> list[str]:
    return sorted(labels, key=_key)


def _key(label: str) -> tuple[str, str, str, str]:
    if label.isascii():
        return label.translate(_ASCII_LETTERS), "", label.translate(_ASCII_CASES), label
    letters, accents, cases = map("".join, zip(*map(_weights, unicodedata.normalize("NFC", label)), strict=True))
    return letters, accents.rstrip(_PLAIN), cases, label


@functools.cache
def _weights(character: str) -> Weights:
    """Gives what a character adds to each of the three comparisons."""
    small = character.lower()
    parts = small if small in _RANKS else _DECOMPOSED.get(small) or unicodedata.normalize("NFKD", small).lower()
    is_variant = parts != unicodedata.normalize("NFD", small) and len(_DECOMPOSED.get(small, "")) != 2
    case = str(2 * (small != character) + (is_variant or ord(character) in _KATAKANA))
    letters, accents, cases = "", "", ""
    for part in parts:
        if unicodedata.combining(part):
            accents += chr(_ACCENTS.index(part) + 1) if part in _ACCENTS else part
        elif part in _RANKS or unicodedata.category(part) not in ("Cc", "Cf"):
            letters, accents, cases = letters + _letter(part), accents + _PLAIN, cases + case
    return letters, accents, cases


def _letter(character: str) -> str:
    """Other signs follow the known ones, and other scripts the known letters, in the order of their code points."""
    if character in _RANKS:
        return chr(_RANKS[character])
    last = _LETTERS[-1] if unicodedata.category(character)[0] in "LMN" else _SIGNS[_SIGNS.index("¤") - 1]
    code = ord(character) - _TO_HIRAGANA * (ord(character) in _KATAKANA)
    return chr(_RANKS[last]) + chr(len(_RANKS)) + chr(code)


_ASCII_LETTERS = {code: _weights(chr(code))[0] for code in range(128)}
_ASCII_CASES = {code: _weights(chr(code))[2] for code in range(128)}
