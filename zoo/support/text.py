"""What counts as a post's words and hashtags, as Polars expressions."""

import html
from collections.abc import Callable
from functools import cache

import polars as pl

_LINK = r"(?:(?i-u:https?://|\bwww\.)|pic\.twitter\.com/)[!-~]+"
_USER_NAME = r"(?-u:\B)@[A-Za-z0-9_]+(?:[.@-][A-Za-z0-9_]+)*"
_EMOJI = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\u{FE0F}\u{20E3}]"
_BLOCKS = "p|br|div|li|ul|ol|blockquote|pre|h[1-6]"
_ELEMENT = rf"(?i-u)</?(?:{_BLOCKS}|a|span|b|i|u|em|strong|code|img)(?: +[a-z-]+=| */?>)"
_ENTITY = r"&#?[A-Za-z0-9]{1,32};"
_USUAL_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'"}

# As in twitter-text: besides letters, marks and digits, the joiners and the punctuation that
# Hebrew, Japanese, Tibetan and Catalan use inside words.
_IN_TAG = (
    r"\p{L}\p{M}\p{Nd}_\u{200C}\u{200D}\u{A67E}\u{5BE}\u{5F3}\u{5F4}\u{FF5E}\u{301C}\u{309B}"
    r"\u{309C}\u{30A0}\u{30FB}\u{3003}\u{F0B}\u{F0C}\u{B7}"
)
_HASH = r"#\u{FF03}"

# Scripts that put no space between words, where a word can start at any character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"


def cleaned(text: pl.Expr) -> pl.Expr:
    """Posts as models read them: without HTML, links, emoji and user names, and with single spaces.

    Args:
        text: a Polars expression for raw posts.

    Returns:
        An expression for the cleaned posts.

    Examples:
        >>> pl.select(cleaned(pl.lit("@ann Rents  are up https://t.co/x"))).item()
        'Rents are up'
    """
    noise = rf"(?:{_LINK}|{_USER_NAME}|{_EMOJI}\u{{200D}}?)"
    return (
        without_html(text)
        .str.replace_all(noise, " ")
        .str.replace_all("\u2019", "'", literal=True)
        .map_batches(_normalized, pl.String, is_elementwise=True)
        .str.replace_all(r"\s{2,}|[^\S ]", " ")
        .str.strip_chars()
    )


def without_html(text: pl.Expr) -> pl.Expr:
    """Elements become their text, and entities their characters, also those escaped twice."""
    return text.map_batches(_without_html, pl.String, is_elementwise=True)


def folded(text: pl.Expr) -> pl.Expr:
    """Unicode's case folding, but for the dotted capital I, which becomes a plain i."""
    return text.str.to_lowercase().str.replace_many(_foldings())


def words(text: pl.Expr) -> pl.Expr:
    """Lower-case words of cleaned text, hashtags without their mark."""
    return text.str.to_lowercase().str.extract_all(rf"[{UNSPACED}]|[\w--{UNSPACED}]+")


def hashtags(text: pl.Expr) -> pl.Expr:
    """Each hashtag once, case-folded, by twitter-text's rules; not those that an ellipsis cuts."""
    unlinked = without_html(text).str.replace_all(_LINK, " ")
    # What stands before or after a tag and spoils it is matched too, so as to be seen below.
    spoiler = rf"[[&{_IN_TAG}]--[\u{{FE0E}}\u{{FE0F}}]]"
    found = unlinked.str.extract_all(
        rf"{spoiler}?[{_HASH}][{_IN_TAG}]+(?:[{_HASH}\u{{2026}}]|://)?"
    )
    tag = pl.element()
    whole = tag.str.contains(rf"^[{_HASH}][{_IN_TAG}]+$") & tag.str.contains(r"[\p{L}\p{M}]")
    tag = tag.filter(whole & ~tag.str.contains(r"^.[\u{FE0F}\u{20E3}]"))
    return found.list.eval(folded(tag.str.normalize("NFKC"))).list.unique(maintain_order=True)


def beyond_ascii(texts: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Make a costly change only to the texts that it can alter."""
    some = (texts.str.len_bytes() > texts.str.len_chars()).arg_true()
    return texts.clone().scatter(some, change(texts[some])) if len(some) else texts


def _normalized(texts: pl.Series) -> pl.Series:
    return beyond_ascii(texts, lambda some: some.str.normalize("NFKC"))


def _without_html(texts: pl.Series) -> pl.Series:
    """Only the few posts that need it go through Python."""
    if len(marked_up := texts.str.contains(_ELEMENT).arg_true()):
        from selectolax.lexbor import LexborHTMLParser

        pages = texts[marked_up].str.replace_all(rf"(?i)</?(?:{_BLOCKS})\b", "\n$0")
        plain = [LexborHTMLParser(page).text().strip() for page in pages]
        texts = texts.clone().scatter(marked_up, plain)
    texts = texts.str.replace_many(_USUAL_ENTITIES)
    if len(escaped := texts.str.contains(_ENTITY).arg_true()):
        texts = texts.scatter(escaped, [html.unescape(text) for text in texts[escaped]])
    return texts


@cache
def _foldings() -> dict[str, str]:
    """Where folding differs from lower case, as for the sharp s and the final sigma."""
    letters = (letter for letter in map(chr, range(0x2000)) if letter.islower())
    return {"i\u0307": "i"} | {c: c.casefold() for c in letters if c.casefold() != c}
