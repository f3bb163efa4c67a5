"""Tokenization of free text, in any script and without a dictionary."""

import re
import unicodedata
from functools import cache

from labeler.core.text.normalization import normalize_text

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han put no space between words, and Hangul joins its particles.
UNSPACED_SCRIPT_RANGES = (
    "\u0e00-\u0eff\u0f40-\u0fbc\u1000-\u1049\u1780-\u17d3\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U0003134f"
)
_ASCII_WORD = re.compile("[a-z0-9]+")


def tokenize_text(text: str) -> list[str]:
    """Return the words of `text` in their normal form."""
    return split_words(normalize_text(text))


def split_words(lowercase_text: str) -> list[str]:
    """Return the words of `lowercase_text`.

    In a script without spaces, each character is a word, so that word bigrams are character bigrams.
    """
    pattern = _ASCII_WORD if lowercase_text.isascii() else _compile_word_pattern()
    return pattern.findall(lowercase_text)


def is_unspaced(token: str) -> bool:
    """Return whether `token` starts with a character in `UNSPACED_SCRIPT_RANGES`."""
    return not token.isascii() and bool(re.match(f"[{UNSPACED_SCRIPT_RANGES}]", token))


@cache
def _compile_word_pattern() -> re.Pattern[str]:
    """Return the pattern of a word in any script."""
    # Python's `\w` excludes combining marks, which are the vowels of Hindi and many other scripts.
    characters = map(chr, range(0x300, 0x2000))
    marks = "".join(character for character in characters if unicodedata.category(character)[0] == "M")
    letters = f"[^\\W_{UNSPACED_SCRIPT_RANGES}]+"
    return re.compile(f"{letters}(?:[{marks}]+(?:{letters})?)*|[{UNSPACED_SCRIPT_RANGES}][{marks}]*")
