"""Signing a bundle's manifest, which has the checksum of everything else in it.

Ed25519 takes no random numbers to sign, so one key and one manifest give one signature.
"""

import hashlib
import json
import re
import warnings
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from collapsescope.app import files
from collapsescope.app.errors import InputError, quote
from collapsescope.app.files import HOME_VARIABLE, home

FORMAT = 1
KEY_FILE = "signing-key.pem"
# 128 bits of the public key's SHA-256: too many to find a second key for.
DIGITS = 32


def sign(manifest: bytes) -> bytes:
    key = _own_key()
    record = {
        "format": FORMAT,
        "algorithm": "Ed25519",
        "key": key.public_key().public_bytes_raw().hex(),
        "signature": key.sign(manifest).hex(),
    }
    return json.dumps(record, indent=2).encode()


def signer(manifest: bytes, signature: bytes) -> str | None:
    """The fingerprint of the key that signed; None if the signature is not of this manifest."""
    try:
        record = json.loads(signature)
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(record["key"]))
        key.verify(bytes.fromhex(record["signature"]), manifest)
    except (InvalidSignature, KeyError, TypeError, ValueError, RecursionError):
        return None
    return _fingerprint(key)


def own_fingerprint() -> str | None:
    """None where this user has no key that can be read. Asking makes none."""
    try:
        return _fingerprint(_load(home() / KEY_FILE).public_key())
    except (OSError, InputError):
        return None


def as_fingerprint(typed: object) -> str:
    digits = re.sub(r"[\s:-]", "", str(typed)).lower()
    if not re.fullmatch(f"[0-9a-f]{{{DIGITS}}}", digits):
        raise InputError(
            f"--signed-by takes a key's whole fingerprint, {DIGITS} hexadecimal digits as verify "
            f"prints them, not {quote(typed, 80)}."
        )
    return "-".join(re.findall("....", digits))


def _fingerprint(key: Ed25519PublicKey) -> str:
    return as_fingerprint(hashlib.sha256(key.public_bytes_raw()).hexdigest()[:DIGITS])


def _own_key() -> Ed25519PrivateKey:
    path = home() / KEY_FILE
    try:
        if not path.exists():
            _create(path)
        return _load(path)
    except OSError as error:
        # A job with a read-only home can still write a bundle.
        warnings.warn(
            f"Cannot keep a signing key at {quote(path, 200)}: {error.strerror}. This bundle is "
            f"signed with a key that is used once. Set {HOME_VARIABLE} to a folder of your own.",
            stacklevel=1,
        )
        return Ed25519PrivateKey.generate()


def _create(path: Path) -> None:
    from filelock import FileLock

    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{KEY_FILE}.lock")):
        if not path.exists():
            with files.staged(path) as partial:
                with files.filling(partial) as file:
                    file.write(pem)
                files.publish(partial, path)


def _load(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), None)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(
            f"{quote(path, 200)} is damaged, or is no Ed25519 key without a password. Restore it, "
            "or delete it to get a new key with another fingerprint."
        )
    return key
