"""Text normalization, shared by the models, the tree and `find`."""

import html
import re
import unicodedata
from html.entities import html5

_ESCAPED_AMPERSAND = re.compile("&(?:amp;)+", re.IGNORECASE)
# The semicolon is required, because `html.unescape` alone reads `&not` in `cats&notes`.
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|(?P<name>[a-zA-Z][a-zA-Z0-9]*));")
_HIDDEN_CONTENT = re.compile(
    r"<!--.*?-->|<(script|style)\b[^<>]*>.*?</\1>|<(?:!doctype|\?xml)\b[^<>]*>", re.IGNORECASE | re.DOTALL
)
_ATTRIBUTE = r"""\s++[\w:-]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>"']++))?"""
_TAG = re.compile(
    rf"<(?P<closing>/)?(?P<name>[a-zA-Z][\w:-]*+)(?P<attributes>(?:{_ATTRIBUTE})*+)\s*+(?P<empty>/)?>"
)
# These often have no closing tag. Any other bare name needs one, so `List<String>` keeps its word.
_UNCLOSED_TAGS = frozenset({"body", "br", "div", "hr", "html", "li", "p", "td", "th", "tr", "ul"})
# These occur inside a word, as in `CO<sub>2</sub>`.
_INTRAWORD_TAGS = frozenset({"sub", "sup", "inf"})


def normalize_text(text: str) -> str:
    """Return `text` without markup, compatibility characters and letter case, for comparing."""
    return fold_case(to_plain_lowercase(text))


def to_plain_lowercase(text: str) -> str:
    """Return `text` without markup, in NFKC and in lower case, but not case-folded: `ß` stays `ß`."""
    text = strip_markup(text)
    if text.isascii():
        return text.lower()
    # NFKC would append `TM` to the word before it, and a soft hyphen would split a word.
    text = text.replace("™", " ").replace("\u00ad", "")
    # The lower case of `İ` is `i` with a combining dot.
    return unicodedata.normalize("NFKC", text).lower().replace("i\u0307", "i")


def fold_case(lowercase_text: str) -> str:
    """Return `lowercase_text` case-folded: `ß` becomes `ss`, `ς` becomes `σ`, and `ı` becomes `i`."""
    if lowercase_text.isascii():
        return lowercase_text
    # `casefold` turns Cherokee into capitals.
    return lowercase_text.casefold().lower().replace("ı", "i")


def strip_markup(text: str) -> str:
    """Return `text` with its HTML entities decoded and its tags removed, including escaped tags."""
    if "&" in text:
        text = _ENTITY.sub(_decode_entity, _ESCAPED_AMPERSAND.sub("&", text))
    if "<" in text:
        text = _HIDDEN_CONTENT.sub(" ", text)
        closed_names = {tag["name"].lower() for tag in _TAG.finditer(text) if tag["closing"]}
        text = _TAG.sub(lambda tag: _replace_tag(tag, closed_names), text)
    return text


def _decode_entity(entity: re.Match[str]) -> str:
    """Return the text that `entity` encodes, or its source if its name is unknown."""
    if entity["name"]:
        return html5.get(f"{entity['name']};", entity[0])
    return html.unescape(entity[0])


def _replace_tag(tag: re.Match[str], closed_names: set[str]) -> str:
    """Return the replacement for `tag`, which is its source if it is not markup.

    `closed_names` are the names that have a closing tag in the same text.
    """
    name = tag["name"].lower()
    attributes = tag["attributes"].split()
    has_quoted_value = any(quote in tag["attributes"] for quote in "\"'")
    # `a<b and c>d` is a comparison, not a tag with two attributes.
    if not has_quoted_value and not all("=" in attribute for attribute in attributes):
        return tag[0]
    if name.rpartition(":")[2] in _INTRAWORD_TAGS:
        return ""
    if attributes or tag["empty"] or name in closed_names or name in _UNCLOSED_TAGS:
        return " "
    return tag[0]
