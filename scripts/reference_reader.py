"""An independent reader of format 2, written from docs/format-2.md alone.

Usage: python reference_reader.py ARCHIVE [OUTPUT.arrows] [--key-file FILE] [--print SOURCE]

It shows that the document is enough, so it puts clarity before speed. It checks every digest,
but sets no limits on memory: do not give it files from strangers.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import pyarrow as pa

from format2 import bloom, spelling
from format2.encryption import FEATURE, TAG_LENGTH, Keys, secrets_in
from format2.nodes import Block, decode_blocks
from format2.parity import Span, restore
from format2.schema import Json, build_schema
from format2.streams import Cursor, FormatError, require, unzstd

MAGIC = b"PRM2"
END_MAGIC = b"SMRP"
FRAME_MARKER = b"\xf5PFR"
CHUNK, SPARE_HEADER, INDEX, FILTERS, SPELLING, RECIPES = 1, 2, 3, 7, 8, 9
DIGEST_LENGTH = 32
FRAME_FIELDS_LENGTH = 37
TRAILER_LENGTH = 40


@dataclass
class Header:
    stored: bytes
    file_id: bytes
    settings: Json
    schema: Json
    keys: Keys | None


@dataclass
class Frame:
    kind: int
    digest: bytes
    sealed: Cursor
    blocks: Cursor


@dataclass
class Archive:
    header: Header
    index: Json
    #: For each chunk, the decoded block of each column.
    chunks: list[list[Block]] = field(default_factory=list)
    spelt_rows: list[spelling.Row] = field(default_factory=list)
    recipes: dict[int, spelling.Recipe] = field(default_factory=dict)

    def table(self) -> pa.Table:
        schema = build_schema(self.header.schema)
        batches = [
            pa.record_batch([block.values for block in chunk], schema=schema)
            for chunk in self.chunks
        ]
        return pa.Table.from_batches(batches, schema)

    def originals(self) -> dict[str, bytes]:
        """The bytes of each source that has a recipe, less any rows that are gone."""
        files = {}
        for position, recipe in self.recipes.items():
            source = self.header.settings["provenance"]["sources"][position]
            rows = [row for row in self.spelt_rows if row.source == position]
            files[source["name"]] = content = spelling.print_source(recipe, rows)
            if len(rows) == source["rows"]:
                digest = bytes.fromhex(recipe.sha256 or source["sha256"])
                _check_digest(content, digest, source["name"])
        return files


def read_file(path: Path, secrets: Sequence[str] = ()) -> Archive:
    """Damage is undone from its parity, if it can be."""
    data = path.read_bytes()
    try:
        return read_archive(data, secrets)
    except FormatError as damage:
        try:
            archive = read_archive(restore(data), secrets)
        except FormatError:
            raise damage from None
        print(f"{path}: {damage}; it was read with the help of its parity", file=sys.stderr)
        return archive


def read_archive(data: bytes, secrets: Sequence[str] = ()) -> Archive:
    """Check and decode a whole file."""
    header = _read_header(Cursor(data), secrets)
    schema = build_schema(header.schema)
    index_offset, index, digests = _read_index(data, header)
    require(digests.take(DIGEST_LENGTH) == header.stored[-DIGEST_LENGTH:], "another header")

    archive = Archive(header, index)
    offset, rows_before = len(header.stored), 0
    chunk_rows: list[int] = []
    filters: list[Cursor] = []
    for kind, length in zip(index["frame_kinds"], index["frame_lengths"], strict=True):
        frame = _read_frame(data[offset : offset + length], offset, header)
        require(frame.kind == kind, "a frame's kind differs from the index")
        require(frame.digest == digests.take(DIGEST_LENGTH), "a frame differs from the index")
        if kind == CHUNK:
            require(frame.sealed.unsigned(4) == len(chunk_rows), "wrong chunk ordinal")
            require(frame.sealed.unsigned(8) == rows_before, "wrong first row")
            rows = frame.sealed.unsigned(4)
            stored = _stored_blocks(frame, schema)
            if header.keys:
                stored = [
                    header.keys.block(block, len(chunk_rows), column, rows_before, rows)
                    for column, block in enumerate(stored)
                ]
            archive.chunks.append(decode_blocks(stored, schema.types, rows))
            chunk_rows.append(rows)
            rows_before += rows
        elif kind == SPARE_HEADER:
            require(frame.sealed.unsigned(8) == rows_before, "wrong rows in a spare header")
            is_last = len(chunk_rows) == len(index["chunk_rows"])
            require(frame.sealed.u8() == is_last, "wrong end flag in a spare header")
            copy = frame.sealed.rest()
            if header.keys:
                header.keys.check_tag(FRAME_MARKER + frame.sealed.data)
                copy = copy[:-TAG_LENGTH]
            require(copy == header.stored, "a spare header is no copy")
        elif kind == FILTERS:
            filters.append(frame.sealed)
        elif kind == SPELLING:
            plain = Cursor(header.keys.spelling(frame.sealed.data)) if header.keys else frame.sealed
            columns = [block.values for block in archive.chunks[-1]]
            archive.spelt_rows += spelling.read_rows(plain, rows_before - chunk_rows[-1], columns)
        elif kind == RECIPES:
            plain = Cursor(header.keys.recipes(frame.sealed.data)) if header.keys else frame.sealed
            archive.recipes.update(spelling.read_recipes(plain))
        offset += length
    digests.finish()
    require(offset == index_offset, "the frames do not end at the index")
    require(chunk_rows == index["chunk_rows"], "the chunks' rows differ from the index")
    for numbers in index.get("spans", []):
        span = Span(**numbers)
        frames = b"".join(span.frames(data, header.file_id))
        require(data.startswith(frames, span.end), "a span's parity is wrong")
    for group, sealed in zip(index.get("filters", []), filters, strict=True):
        _check_filters(archive, group, sealed)
    _check_sums(archive)
    return archive


def _check_sums(archive: Archive) -> None:
    for column, entries in enumerate(archive.index["columns"]):
        for chunk, stated in zip(archive.chunks, entries.get("sum", []), strict=False):
            values = chunk[column].values
            if stated is not None and values is not None:
                scale = Fraction(10) ** getattr(values.type, "scale", 0)
                found = sum(Fraction(it) for it in values.drop_null().to_pylist()) * scale
                require(found == int(stated), "a sum differs from its chunk")


def _check_filters(archive: Archive, group: Json, sealed: Cursor) -> None:
    rows = bloom.read_rows(sealed, group, archive.header.file_id, archive.header.keys)
    for number in range(group["chunks"]):
        values = archive.chunks[group["first_chunk"] + number][group["column"]].values
        require(bloom.holds_all(rows, number, values), "a filter lacks a value of its chunk")


def _check_digest(content: bytes, digest: bytes, what: str) -> None:
    require(hashlib.sha256(content).digest() == digest, f"{what} does not match its digest")


def _check_features(owner: Json) -> None:
    unknown = [name for name in owner["features"]["required"] if name not in ("text", "series")]
    require(not unknown, f"written by a newer version: needs {', '.join(unknown)}")


def _read_header(file: Cursor, secrets: Sequence[str]) -> Header:
    require(file.take(4) == MAGIC, "not a format 2 archive")
    body = Cursor(file.take(file.unsigned(4)))
    _check_digest(file.data[: file.position], file.take(DIGEST_LENGTH), "the header")
    major, _minor = body.take(2)
    require(major == 2, f"unknown version {major}")
    file_id = body.take(16)
    settings = json.loads(body.sized())
    stored, keys = file.data[: file.position], None
    if settings["features"]["required"] == [FEATURE]:
        keys = Keys(file_id, settings["keys"], secrets)
        keys.check_tag(stored[:-DIGEST_LENGTH])
        body = Cursor(keys.header(body.rest()[:-TAG_LENGTH]))
        settings = json.loads(body.sized())
    _check_features(settings)
    return Header(stored, file_id, settings, json.loads(unzstd(body.rest())), keys)


def _read_index(data: bytes, header: Header) -> tuple[int, Json, Cursor]:
    """The index frame's offset, its JSON, and the digests that follow."""
    trailer = Cursor(data[-TRAILER_LENGTH:])
    length, digest = trailer.unsigned(4), trailer.take(DIGEST_LENGTH)
    require(trailer.rest() == END_MAGIC, "the trailer is missing")
    offset = len(data) - TRAILER_LENGTH - length
    frame = _read_frame(data[offset:-TRAILER_LENGTH], offset, header)
    require(frame.digest == digest, "the index differs from the trailer")
    require(frame.kind == INDEX, "the last frame is no index")
    compressed = frame.sealed.sized()
    if header.keys:
        header_digest = header.stored[-DIGEST_LENGTH:]
        compressed = header.keys.index(frame.sealed.sized(), header_digest, visible=compressed)
    index = json.loads(unzstd(compressed))
    _check_features(index)
    return offset, index, frame.sealed


def _read_frame(stored: bytes, offset: int, header: Header) -> Frame:
    cursor = Cursor(stored)
    require(cursor.take(4) == FRAME_MARKER, "a frame lacks its marker")
    kind = cursor.u8()
    require(cursor.take(16) == header.file_id, "a frame is from another file")
    require(cursor.unsigned(8) == offset, "a frame is in the wrong place")
    require(cursor.unsigned(4) == len(stored), "a frame has the wrong length")
    sealed_length = cursor.unsigned(4)
    digest = cursor.take(DIGEST_LENGTH)
    sealed = cursor.take(sealed_length)
    _check_digest(stored[:FRAME_FIELDS_LENGTH] + sealed, digest, "a frame")
    if kind != CHUNK:
        cursor.finish()
    return Frame(kind, digest, Cursor(sealed), cursor)


def _stored_blocks(frame: Frame, schema: pa.Schema) -> list[bytes]:
    blocks: list[bytes] = []
    for name in schema.names:
        stored = frame.blocks.take(frame.sealed.unsigned(4))
        _check_digest(stored, frame.sealed.take(DIGEST_LENGTH), f"a block of {name}")
        blocks.append(stored)
    frame.sealed.finish()
    frame.blocks.finish()
    return blocks


def main() -> None:
    parser = argparse.ArgumentParser(description="Check and read a format 2 archive.")
    parser.add_argument("archive", type=Path)
    parser.add_argument("output", type=Path, nargs="?", help="an Arrow IPC stream to write")
    parser.add_argument("--key-file", type=Path, help="age identities, or keys in hexadecimal")
    parser.add_argument("--print", metavar="SOURCE", help="print a file that it was made from")
    arguments = parser.parse_args()
    try:
        secrets = secrets_in(arguments.key_file.read_text()) if arguments.key_file else []
        archive = read_file(arguments.archive, secrets)
        if arguments.print:
            originals = archive.originals()
            require(arguments.print in originals, f"it can print only {list(originals)}")
            sys.stdout.buffer.write(originals[arguments.print])
            return
    except (FormatError, OSError) as error:
        raise SystemExit(f"{arguments.archive}: {error}") from error
    table = archive.table()
    print(f"{table.num_rows:,} rows\n{table.schema}")
    if arguments.output:
        with pa.ipc.new_stream(arguments.output, table.schema) as writer:
            writer.write_table(table)


if __name__ == "__main__":
    main()
