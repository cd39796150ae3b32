"""One value as its source spelt it: the styles of the section "Templates"."""

from __future__ import annotations

import datetime
import math
import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from format2.schema import Json
from format2.streams import Cursor, FormatError

SHORT_ESCAPES = {'"': '"', "\\": "\\", "\b": "b", "\t": "t", "\n": "n", "\f": "f", "\r": "r"}
#: The calendar repeats after these, which brings the year 0 within Python's reach.
CYCLE_YEARS, CYCLE = 400, datetime.timedelta(days=146_097)


@dataclass
class Moment:
    nanoseconds: int


def print_value(style: Json, value: object, literals: Cursor) -> bytes:
    if style.get("literal"):
        return literals.sized()
    if value is None:
        return str(style.get("null", "")).encode()
    text = _own_text(style, value, literals)
    if "quoting" in style:
        text = _quoted(style["quoting"], text)
    return _padded(style["padding"], text) if "padding" in style else text


def _own_text(style: Json, value: object, literals: Cursor) -> bytes:
    match value:
        case bytes() if style.get("text") == "mended":
            return re.sub("\ufffd".encode(), lambda _: literals.sized(), value)
        case bytes() if style.get("text") == "spaced":
            pieces = rb'("(?:\\.|[^"\\])*")|([,:])'
            return re.sub(pieces, lambda it: it[1] or it[2] + b" ", value, flags=re.DOTALL)
        case bytes():
            return value
        case bool():
            text: str = style["words"][value]
        case np.floating() if not math.isfinite(value):
            text = style["words"][0 if math.isnan(value) else 1 if value > 0 else 2]
        case np.floating():
            number = style.get("number", {})
            rounded = number.get("rounded")
            digits = f"{float(value):.{rounded - 1}e}" if rounded else str(value)
            text = _number(number, Decimal(digits))
        case int() | Decimal():
            text = _number(style.get("number", {}), Decimal(value))
        case Moment():
            text = _moment(style["moment"], value)
        case _:
            raise FormatError("a value has no style")
    return text.encode()


def _number(style: Json, value: Decimal) -> str:
    digits = "".join(map(str, value.as_tuple().digits)).strip("0")
    power = value.adjusted() if digits else 0
    exponent = style.get("exponent")
    if exponent and not exponent["plain"][0] <= power <= exponent["plain"][1]:
        text = _plain(style, digits, 0, exponent["decimals"])
        text += exponent["marks"][power >= 0] + str(abs(power)).zfill(exponent["digits"])
    else:
        text = _plain(style, digits, power, style.get("decimals", 0))
    signs = style.get("minus", ["-", ""]) if value.is_signed() else style.get("plus", ["", ""])
    return text.join(signs)


def _plain(style: Json, digits: str, power: int, decimals: int) -> str:
    places = power + 1 if digits else 0
    whole = digits[: max(places, 0)].ljust(places, "0")
    fraction = ("0" * -places + digits[max(places, 0) :]).ljust(decimals, "0")
    if style.get("significant"):
        fraction = fraction.ljust(style["significant"] - 1 - power, "0")
    whole = whole.zfill(max(style.get("whole", 1), not fraction))
    whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", lambda _: style.get("group", ""), whole)
    return whole + _with_point(style, fraction)


def _with_point(style: Json, fraction: str) -> str:
    return fraction and ("," if style.get("comma") else ".") + fraction


def _moment(style: Json, value: Moment) -> str:
    seconds, nanoseconds = divmod(value.nanoseconds, 10**9)
    since = datetime.timedelta(seconds=seconds + style.get("offset", 0))
    cycles, since = divmod(since, CYCLE)
    at = datetime.datetime(1970, 1, 1) + since
    year, hour = at.year + cycles * CYCLE_YEARS, (at.hour - 1) % 12 + 1
    fraction, step = f"{nanoseconds:09}".rstrip("0"), style.get("step", 1)
    length = max(math.ceil(len(fraction) / step) * step, style.get("decimals", 0))

    def part(found: re.Match[str]) -> str:
        numbers = (at.month, at.day, at.hour, hour, at.minute, at.second, year % 100)
        match letter := found[1]:
            case "Y":
                return f"{year:04}"
            case "b":
                return str(style["months"][at.month - 1])
            case "p":
                return str(style["halves"][at.hour >= 12])
            case "f":
                return _with_point(style, fraction.ljust(length, "0"))
            case "n" | "e" | "k" | "l":
                return str(numbers["nekl".index(letter)])
        return f"{numbers['mdHIMSy'.index(letter)]:02}"

    return re.sub("%(.)", part, style["pattern"])


def _quoted(style: Json, text: bytes) -> bytes:
    quote, escape, escaped = style.get("quote"), style.get("escape"), style.get("escaped", "")
    is_called_for = "when" not in style or not text or set(style["when"].encode()) & set(text)
    marks = bytes([quote]) if quote is not None and is_called_for else b""
    if "json" in style:
        text = "".join(_in_json(style["json"], escaped, it) for it in text.decode()).encode()
    elif escape is not None and (marks or escape != quote):
        text = b"".join(bytes([escape, it] if chr(it) in escaped else [it]) for it in text)
    return marks + text + marks


def _in_json(style: Json, escaped: str, character: str) -> str:
    if character == "/":
        return "\\/" if character in escaped else character
    if character in SHORT_ESCAPES and character not in escaped:
        return "\\" + SHORT_ESCAPES[character]
    if character < " " or character in escaped or (style["ascii"] and not character.isascii()):
        digits = character.encode("utf-16-be").hex(" ", 2)
        return "".join(f"\\u{it.upper() if style['capitals'] else it}" for it in digits.split())
    return character


def _padded(style: Json, text: bytes) -> bytes:
    text = b" " * int(style["before"]) + text + b" " * int(style["after"])
    characters = sum(byte & 0xC0 != 0x80 for byte in text)
    more = b" " * (abs(int(style["width"])) - characters)
    return text + more if style["width"] < 0 else more + text
