"""DynamoDB's capacity units for recorded requests, by its rules for sizing items."""

import base64
import math

from support.functions import template


def item_bytes(item):
    """Each name, plus a string's or binary's length, or at most 21 bytes for a number."""
    sizes = {"S": lambda text: len(text.encode()), "B": lambda text: len(base64.b64decode(text)), "N": lambda _: 21}
    return sum(len(name) + sizes[kind](text) for name, value in item.items() for kind, text in value.items())


def write_units(calls):
    """For the table and for its indexes, of plain writes to items that were not there before these calls."""
    indexes = template()["Table"]["Properties"]["GlobalSecondaryIndexes"]
    in_table, in_indexes, stored = 0, 0, {}
    for item in (call.request["Item"] for call in calls if call.name == "PutItem"):
        before, stored[item["sk"]["S"]] = stored.get(item["sk"]["S"], {}), item
        in_table += math.ceil(max(item_bytes(before), item_bytes(item)) / 1024)
        for index in indexes:
            old, new = ([version.get(key["AttributeName"]) for key in index["KeySchema"]] for version in (before, item))
            in_indexes += 0 if old == new else all(old) + all(new)
    return in_table, in_indexes


def read_units(calls):
    """Of consistent reads of single items. One that finds nothing costs a unit too."""
    found = (call.answer.get("Item", {}) for call in calls if call.name == "GetItem")
    return sum(max(1, math.ceil(item_bytes(item) / 4096)) for item in found)
