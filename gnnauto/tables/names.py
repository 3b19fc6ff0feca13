"""What the name of a column says of its cells."""

import re
from collections.abc import Hashable

from gnnauto.features.columns import name_words

SOURCE_WORDS = {
    *("source", "src", "from", "origin", "orig"),
    *("sender", "citing", "payer", "follower", "caller"),
}
TARGET_WORDS = {
    *("target", "tgt", "dst", "dest", "destination", "to"),
    *("receiver", "recipient", "cited", "payee", "followee", "callee"),
}
TIME_WORDS = {"time", "timestamp", "year", "date"}
QUANTITY_WORDS = {"weight", "count", "amount", "rating", "score", "time", "timestamp", "year"}
ORDER_WORDS = {"rank", "ranking", "order", "position", "place", "degree", "age"}
# Parts that things of any one kind play for each other.
ROLE_WORDS = {
    *(*SOURCE_WORDS, *TARGET_WORDS, "start", "end", "head", "tail", "left", "right", "other"),
    *("parent", "child", "friend", "neighbor", "neighbour", "contact", "related", "linked"),
    *("buyer", "seller", "following", "followed", "first", "second"),
}

# Nouns for things that have ids. Those of one line may be the same things.
_KINDS = (
    "user person people customer client member author actor employee student patient player "
    "account reviewer manager uid",
    "item product movie film book song track game app video asin recipe "
    "paper article document doc page post repo iid",
    "business shop store merchant restaurant company venue hotel",
    "group club community team",
    "tag genre category topic keyword word",
    "drug compound",
    "gene protein",
    "disease",
    "artist",
    "course",
    "event",
)
_KIND_OF = {noun: kind for kind, nouns in enumerate(_KINDS) for noun in nouns.split()}
# Warehouses write "sourceId" and "fromNode" in one case.
_JOINED = re.compile(f"({'|'.join({*SOURCE_WORDS, *TARGET_WORDS, 'start', 'end'})})(node)?(id)?")
_MAY_BE_ID = re.compile("id|node", re.IGNORECASE)


def words_of(name: Hashable) -> set[str]:
    words: set[str] = set()
    for word in name_words(name):
        joined = _JOINED.fullmatch(word)
        words.update(filter(None, joined.groups()) if joined else [word])
    return words


def is_named_id(name: Hashable) -> bool:
    """Say whether a column is named like "id", "user_id" or "node"."""
    return bool(_MAY_BE_ID.search(str(name)) and {"id", "node"} & words_of(name))


def kind_named(name: Hashable) -> int | None:
    """Give a number for the kind of thing that a name such as "userId" or "movie" stands for."""
    words = [word for word in name_words(name) if word not in ("id", "ids")]
    return _KIND_OF.get(words[-1], _KIND_OF.get(words[-1].removesuffix("id"))) if words else None


def names_a_thing(name: Hashable) -> bool:
    """Say whether a column of distinct numbers is, by its name, one of ids."""
    others = {"key", "code", "vertex", "index", "idx", "uid", "osmid"}
    return is_named_id(name) or kind_named(name) is not None or bool(others & words_of(name))


def are_headings(cells: list[Hashable]) -> bool:
    """Say whether an edge table's first row has words that head columns, or a pair such as a, b."""
    usual = ROLE_WORDS | QUANTITY_WORDS | TIME_WORDS | {"type", "relation", "name"}
    if any(words_of(cell) & usual or names_a_thing(cell) for cell in cells):
        return True
    first, second = map(str, cells[:2])
    return first.removesuffix(")")[:-1] == second.removesuffix(")")[:-1]
