"""What lists of jobs and of definitions share."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Any

from nbrail.errors import BadInput
from nbrail.model.staged import Listing


def milliseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)


def sort_order(wanted: Listing, known: Collection[str]) -> list[tuple[str, bool]]:
    """Each key, and whether it descends."""
    order = []
    for text in wanted.sort_by or ["desc(create_time)"]:
        found = re.fullmatch(r"(?i:(asc|desc))\((\w+)\)|(\w+)", text)
        if not found or (key := found[2] or found[3]) not in known:
            raise BadInput(f"sort_by must be asc(KEY), desc(KEY) or KEY, with one of {', '.join(known)}.")
        order.append((key, (found[1] or "").lower() == "desc"))
    return order


def page(name: str, items: list[dict[str, Any]], total: int, wanted: Listing) -> dict[str, Any]:
    """Lists leave out fields that are null."""
    reply = {name: [{key: value for key, value in each.items() if value is not None} for each in items]}
    end = wanted.next_token + len(items)
    return {**reply, "total_count": total, **({"next_token": str(end)} if end < total else {})}
