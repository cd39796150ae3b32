"""One integer for each valid row, predicted from other columns: the section "Lanes"."""

from __future__ import annotations

import numpy as np

from format2.streams import Cursor, Ints, require, wrap

LOOKUPS = ("fixed lookup", "latest lookup", "choice lookup")
PREDICTIONS = ("none", "linear", "product", *LOOKUPS, "series")
OPERAND_COUNTS = {"none": (0,), "product": (2,), "series": (0, 1, 2, 3)}
RANKED = 0x10
FACTORED = 0x20


def read_lane(cursor: Cursor, m: int, references: list[Ints]) -> Ints:
    """`lane(m)`, given the referenced lanes at this column's valid rows."""
    tag = cursor.u8()
    prediction = cursor.choose("prediction", PREDICTIONS, tag & ~(RANKED | FACTORED))

    operands = references
    multiple: Ints = np.ones(m, np.int64)
    if tag & FACTORED:
        cursor.seen.add("factored")
        unit = wrap(cursor.varint())
        require(references and unit > 0, "a factored lane lacks its factor or unit")
        *operands, factor = references
        require(not (factor % unit).any(), "a factor is no multiple of its unit")
        multiple = factor // unit

    allowed = OPERAND_COUNTS.get(prediction, (1, 2, 3))
    require(len(operands) in allowed, f"wrong number of operands for prediction {prediction}")
    if prediction.endswith("lookup"):
        require(not tag & RANKED, "a lookup is ranked")
        cursor.seen.add(f"lookup keys {len(operands)}")
        return multiple * _look_up(cursor, prediction, m, operands)

    if prediction == "series":
        require(not tag & RANKED, "a series is ranked")
        return multiple * _continue_series(cursor, m, operands)

    predicted = _predict(cursor, prediction, m, operands)
    if not tag & RANKED:
        return multiple * (predicted + cursor.ints(m))

    cursor.seen.add("ranked with a prediction" if operands else "ranked")
    entries = cursor.ints(cursor.varint())
    require((entries[1:] > entries[:-1]).all(), "ranked entries do not ascend")
    ranks = cursor.ints(m)
    if operands:
        ranks = ranks + np.searchsorted(entries, predicted)
    require(((ranks >= 0) & (ranks < len(entries))).all(), "a rank is out of range")
    return multiple * entries[ranks]


def _predict(cursor: Cursor, prediction: str, m: int, operands: list[Ints]) -> Ints:
    if prediction == "linear":
        cursor.seen.add(f"linear operands {len(operands)}")
        shift = cursor.u8()
        total: Ints = np.full(m, cursor.svarint())
        for operand in operands:
            total += cursor.svarint() * operand
        return total >> shift
    if prediction == "product":
        multiplier = cursor.svarint()
        divisor = wrap(cursor.varint())
        require(divisor > 0, "a product's divisor is not positive")
        return (operands[0] * operands[1] * multiplier + divisor // 2) // divisor
    return np.zeros(m, np.int64)


def _continue_series(cursor: Cursor, m: int, operands: list[Ints]) -> Ints:
    shift, sums, own = cursor.u8(), np.full(m, cursor.svarint()), int(cursor.svarint())
    for operand in operands:
        sums += cursor.svarint() * operand
        sums[1:] += cursor.svarint() * operand[:-1]
    values, previous = cursor.ints(m), 0
    for row in range(m):
        predicted = int(wrap(int(sums[row]) + own * previous)) >> shift
        values[row] = wrap(predicted + int(values[row]))
        previous = int(values[row])
    return values


def _look_up(cursor: Cursor, prediction: str, m: int, operands: list[Ints]) -> Ints:
    keys = list(zip(*(operand.tolist() for operand in operands), strict=True))
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    slots = np.array([places[key] for key in keys], np.int64)
    table = cursor.ints(len(places))

    if prediction == "choice lookup":
        choices = cursor.ints(int(table.sum()))
        picks = cursor.ints(m)
        require(((picks >= 0) & (picks < table[slots])).all(), "a choice is out of range")
        starts: Ints = np.cumsum(table) - table
        return choices.take(starts[slots] + picks)

    residuals = cursor.ints(m)
    if prediction == "fixed lookup":
        return table[slots] + residuals

    values = np.zeros(m, np.int64)
    with np.errstate(over="ignore"):
        for row, slot in enumerate(slots):
            values[row] = table[slot] = table[slot] + residuals[row]
    return values
