"""What counts as a post's words and hashtags, as Polars expressions."""

import polars as pl

_LINK = r"(?:(?i-u:https?://|www\.)|pic\.twitter\.com/)[!-~]+"
_USER_NAME = r"(?-u:\B)@[A-Za-z0-9_]+(?:[.@-][A-Za-z0-9_]+)*"
_EMOJI = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\u{FE0F}\u{20E3}]"
_CUT = "\x01"  # stands in for an ellipsis, which normalising would turn into three full stops
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "\u2019": "'"}

# Scripts that put no space between words, where a word can start at any character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"


def cleaned(text: pl.Expr) -> pl.Expr:
    """Posts as models read them: without links, emoji and user names, and with single spaces.

    Args:
        text: a Polars expression for raw posts.

    Returns:
        An expression for the cleaned posts.

    Example:
        >>> pl.select(cleaned(pl.lit("@ann Rents  are up https://t.co/x"))).item()
        'Rents are up'
    """
    noise = rf"(?:{_LINK}|{_USER_NAME}|{_EMOJI}\u{{200D}}?)"
    return (
        text.str.replace_all(noise, " ")
        .str.replace_many(_ENTITIES)
        .str.normalize("NFKC")
        .str.replace_all(r"\s{2,}|[^\S ]", " ")
        .str.strip_chars()
    )


def words(text: pl.Expr) -> pl.Expr:
    """Lower-case words of cleaned text, hashtags without their mark."""
    return text.str.to_lowercase().str.extract_all(rf"[{UNSPACED}]|[\w--{UNSPACED}]+")


def hashtags(text: pl.Expr) -> pl.Expr:
    """Each hashtag once, in lower case; not numbers (#1), nor tags that an ellipsis cuts off."""
    unlinked = text.str.replace_all(rf"{_LINK}|&#\w+;", " ")
    unlinked = unlinked.str.replace_all("\u2026", _CUT).str.normalize("NFKC").str.to_lowercase()
    tags = unlinked.str.extract_all(rf"(?:\B|[{UNSPACED}])#\w+{_CUT}?")
    tag = pl.element().str.extract(r"(#.*)")
    whole = tag.filter(~tag.str.contains(rf"^#\d+$|{_CUT}$"))
    return tags.list.eval(whole).list.unique(maintain_order=True)
