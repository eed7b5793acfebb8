"""Plain values as YAML text."""

import json
import math
import re
from typing import Any

from nbrail.formats.yaml_text import plain_value
from nbrail.model.parameter_values import NumberLiteral, list_items, to_json_value

_PLAIN = re.compile(r"(?:[\w./$~(]|--?\w)(?:[\w./$~()*+=@%^'<>;&!|\\ -]|:(?=[\w/]))*(?<! )")
_PLAIN_IN_BLOCK = re.compile(r"\w(?:[^:#{]|:(?=\S))*(?<! )")
# Text to us, but not to tools that read YAML 1.1.
_OLD_BOOLEANS = ("yes", "no", "on", "off")


class Block(dict[str, Any]):
    """A map that is written with a line for each entry. Any other is written in braces."""

    def __init__(self, entries: dict[str, Any], *, ordered: bool = False, notes: dict[str, str] | None = None) -> None:
        super().__init__(entries)
        # Whether the order of its keys means something.
        self.ordered = ordered
        # The comment after each entry.
        self.notes = notes or {}
        # The key that an entry had in the text, if that differs. None for a new entry.
        self.former: dict[str, str | None] = {}


def spell_text(text: str, quote: str = "", in_flow: bool = True) -> str:
    """In the given quotes if they can hold it, and otherwise in none if it needs none."""
    if quote == "'" and text.isprintable():
        return "'{}'".format(text.replace("'", "''"))
    is_safe = text.isprintable() and (_PLAIN.fullmatch(text) or (not in_flow and _PLAIN_IN_BLOCK.fullmatch(text)))
    if (
        quote != '"'
        and is_safe
        and isinstance(plain_value(text), str)
        and text.lower() not in _OLD_BOOLEANS
        and text != "None"
    ):
        return text
    return "".join(
        each if each.isprintable() else f"\\U{ord(each):08x}" for each in json.dumps(text, ensure_ascii=False)
    )


def spell_inline(value: Any, quote: str = "", in_flow: bool = True, item_quote: str = "") -> str:
    if isinstance(value, str):
        return spell_text(value, quote, in_flow)
    if isinstance(value, list | tuple | set | frozenset):
        return f"[{', '.join(spell_inline(item, item_quote, item_quote=item_quote) for item in list_items(value))}]"
    if isinstance(value, Block) and value.notes:  # Only in a file that is all in braces.
        lines = (f"  {spell_pair(key, item)},{spell_note(value, key)}\n" for key, item in value.items())
        return f"{{\n{''.join(lines)}  }}"
    if isinstance(value, dict):
        return f"{{{', '.join(spell_pair(key, item, item_quote) for key, item in value.items())}}}"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")
    return value.text if isinstance(value, NumberLiteral) else json.dumps(to_json_value(value))


def spell_pair(key: Any, value: Any, quote: str = "") -> str:
    return f"{spell_inline(key, quote)}: {spell_inline(value, quote, item_quote=quote)}"


def spell_note(owner: Block, key: str) -> str:
    return f"  # {owner.notes[key]}" if key in owner.notes else ""


def spell_entry(owner: Block, key: str, column: int, indent: int) -> str:
    """Whole lines."""
    value, head, comment = owner[key], f"{' ' * column}{spell_text(key)}:", spell_note(owner, key)
    if isinstance(value, Block) and value:
        return f"{head}{comment}\n{spell_block(value, column + indent, indent)}"
    return f"{head} {spell_inline(value, in_flow=False)}{comment}\n"


def spell_block(block: Block, column: int, indent: int) -> str:
    return "".join(spell_entry(block, key, column, indent) for key in block if not is_left_out(block[key]))


def is_left_out(value: Any) -> bool:
    return isinstance(value, Block) and not value
