"""The keys of an encrypted file."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Sequence

import pyrage
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from .schema import Json
from .streams import FormatError, require

FEATURE = "encryption"
NONCE_LENGTH = 12
#: What a ciphertext has more than its plain text.
OVERHEAD = NONCE_LENGTH + 16
TAG_LENGTH = 32


class Keys:
    def __init__(self, file_id: bytes, wrapped: list[Json], secrets: Sequence[str]) -> None:
        """Each secret is an age identity, or a key in hexadecimal."""
        self.file_id = file_id
        found = (_unwrap(entry, secret, file_id) for entry in wrapped for secret in secrets)
        file_key = next(filter(None, found), None)
        if file_key is None:
            raise FormatError("it is encrypted, and no key fits")
        self.blocks, self.metadata, self.authentication = (
            _derive(file_key, file_id, purpose) for purpose in ("blocks", "metadata", "header")
        )

    def check_tag(self, tagged: bytes) -> None:
        tag = hmac.digest(self.authentication, tagged[:-TAG_LENGTH], "sha256")
        require(hmac.compare_digest(tag, tagged[-TAG_LENGTH:]), "an HMAC is wrong")

    def block(self, stored: bytes, chunk: int, column: int, first_row: int, rows: int) -> bytes:
        fields = ((1, 1), (chunk, 4), (column, 4), (first_row, 8), (rows, 4))
        place = b"".join(value.to_bytes(length, "little") for value, length in fields)
        return _decrypt(self.blocks, stored, self.file_id + place)

    def filter_row(self, stored: bytes, place: bytes) -> bytes:
        return _decrypt(self.blocks, stored, self.file_id + b"\x04" + place)

    def spelling(self, stored: bytes) -> bytes:
        return _decrypt(self.blocks, stored, self.file_id + b"\x05")

    def recipes(self, stored: bytes) -> bytes:
        return _decrypt(self.metadata, stored, self.file_id + b"\x06")

    def header(self, stored: bytes) -> bytes:
        return _decrypt(self.metadata, stored, self.file_id + b"\x02")

    def index(self, stored: bytes, header_digest: bytes, visible: bytes) -> bytes:
        digests = header_digest + hashlib.sha256(visible).digest()
        return _decrypt(self.metadata, stored, self.file_id + b"\x03" + digests)


def _derive(secret: bytes, salt: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), 32, salt, f"permafrost {purpose}".encode()).derive(secret)


def _decrypt(key: bytes, stored: bytes, associated: bytes) -> bytes:
    try:
        return AESGCM(key).decrypt(stored[:NONCE_LENGTH], stored[NONCE_LENGTH:], associated)
    except InvalidTag:
        raise FormatError("a ciphertext is not authentic") from None


def _unwrap(entry: Json, secret: str, file_id: bytes) -> bytes | None:
    wrapped, is_identity = bytes.fromhex(entry["wrapped"]), secret.startswith("AGE-")
    try:
        if entry["type"] == "age" and is_identity:
            return bytes(pyrage.decrypt(wrapped, [pyrage.x25519.Identity.from_str(secret)]))
        if entry["type"] == "key" and not is_identity:
            return _decrypt(_derive(bytes.fromhex(secret), file_id, "wrapping"), wrapped, b"")
    except (FormatError, pyrage.DecryptError):
        pass
    return None


def secrets_in(key_file: str) -> list[str]:
    lines = (line.strip() for line in key_file.splitlines())
    return [line for line in lines if line and not line.startswith("#")]
