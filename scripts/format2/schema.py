"""Arrow types from the header's JSON: the section "Schema"."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from format2.streams import FormatError

Json = dict[str, Any]

UNITS = ("s", "ms", "us", "ns")
PLAIN_TYPES = {
    "null": pa.null(),
    "bool": pa.bool_(),
    **{
        f"{sign}int{bits}": pa.type_for_alias(f"{sign}int{bits}")
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
    "float16": pa.float16(),
    "float32": pa.float32(),
    "float64": pa.float64(),
    "date32": pa.date32(),
    "date64": pa.date64(),
    "time32_s": pa.time32("s"),
    "time32_ms": pa.time32("ms"),
    "time64_us": pa.time64("us"),
    "time64_ns": pa.time64("ns"),
    **{f"duration_{unit}": pa.duration(unit) for unit in UNITS},
    "interval_year_month": pa.month_interval(),
    "interval_day_time": pa.day_time_interval(),
    "interval_month_day_nano": pa.month_day_nano_interval(),
    "utf8": pa.string(),
    "large_utf8": pa.large_string(),
    "utf8_view": pa.string_view(),
    "binary": pa.binary(),
    "large_binary": pa.large_binary(),
    "binary_view": pa.binary_view(),
}
# These take their children, then their parameters.
TYPE_FACTORIES = {
    "decimal32": pa.decimal32,
    "decimal64": pa.decimal64,
    "decimal128": pa.decimal128,
    "decimal256": pa.decimal256,
    "fixed_size_binary": pa.binary,
    "list": pa.list_,
    "large_list": pa.large_list,
    "list_view": pa.list_view,
    "large_list_view": pa.large_list_view,
    "fixed_size_list": pa.list_,
}


def build_schema(description: Json) -> pa.Schema:
    fields = [_field(field) for field in description["fields"]]
    return pa.schema(fields, description.get("metadata") or None)


def _field(field: Json) -> pa.Field:
    return pa.field(field["name"], _type(field), field["nullable"], field.get("metadata"))


def _type(field: Json) -> pa.DataType:
    name = field["type"]
    parameters = field.get("parameters", [])
    children = [_field(child) for child in field.get("children", [])]
    if name in PLAIN_TYPES:
        return PLAIN_TYPES[name]
    if name in TYPE_FACTORIES:
        return TYPE_FACTORIES[name](*children, *parameters)
    match name.split("_"):
        case ["timestamp", unit] if unit in UNITS:
            return pa.timestamp(unit, field.get("zone"))
        case ["struct"]:
            return pa.struct(children)
        case ["map"]:
            key, value = children[0].type
            return pa.map_(key, value, keys_sorted=bool(parameters[0]))
        case ["sparse" | "dense" as mode, "union"]:
            return pa.union(children, mode, parameters)
        case ["dictionary"]:
            return pa.dictionary(children[0].type, children[1].type, bool(parameters[0]))
        case ["run", "end", "encoded"]:
            return pa.run_end_encoded(children[0].type, children[1].type)
    raise FormatError(f"unknown type {name}")
