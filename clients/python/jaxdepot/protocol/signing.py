"""Ed25519 signatures over manifests."""

import base64
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from jaxdepot.protocol.errors import InvalidError
from jaxdepot.protocol.manifest import manifest_bytes

# Keeps a signature made for another purpose from passing as one over a manifest.
_CONTEXT = b"jaxdepot manifest\0"
_PREFIX = "ed25519:"
_PUBLIC_KEY = re.compile(r"(?i:ed25519:)?([A-Za-z0-9_-]{43})=?")
_SIGNATURE = re.compile(r"[A-Za-z0-9_-]{86}")


@dataclass(frozen=True)
class Signature:
    """One key's signature over a manifest."""

    key: str  # the signer's public key
    value: str

    def __post_init__(self) -> None:
        if self.key != public_key(self.key) or not _SIGNATURE.fullmatch(self.value):
            raise InvalidError("a signature is a public key and 86 characters of base64url")


class SigningKey:
    """A private key. Only CI holds one."""

    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._key = key
        self.public = _PREFIX + _to_text(key.public_key().public_bytes_raw())

    @classmethod
    def generate(cls) -> "SigningKey":
        """Make a new key."""
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def from_pem(cls, pem: str) -> "SigningKey":
        """Read a key, also after a CI secret store has indented it or escaped its line ends."""
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        lines = pem.removeprefix("\ufeff").replace("\\n", "\n").splitlines()
        try:
            key = load_pem_private_key("\n".join(map(str.strip, lines)).encode(), None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise InvalidError(
                "the signing key is not an unencrypted Ed25519 private key in PEM form: "
                "make one with `jaxdepot keygen FILE`"
            )
        return cls(key)

    def pem(self) -> str:
        """Return the private key as PEM text."""
        from cryptography.hazmat.primitives import serialization as forms

        form = forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
        return self._key.private_bytes(*form).decode()

    def sign(self, manifest: str) -> Signature:
        """Sign a manifest's exact text."""
        return Signature(self.public, _to_text(self._key.sign(_CONTEXT + manifest_bytes(manifest))))


def public_key(text: str) -> str:
    """Return the canonical form of a public key."""
    match = _PUBLIC_KEY.fullmatch(text.strip())
    if not match:
        # The text is not repeated: it may be a private key or a token in the wrong place.
        raise InvalidError(
            "a public key is 'ed25519:' and 43 characters, as `jaxdepot keygen` prints it; "
            f"this one has {len(text.strip())} characters in all"
        )
    return _PREFIX + _to_text(_to_bytes(match[1]))


def is_valid(signature: Signature, manifest: str) -> bool:
    """Return whether a signature is over this text, whoever made it."""
    key = Ed25519PublicKey.from_public_bytes(_to_bytes(signature.key.removeprefix(_PREFIX)))
    try:
        key.verify(_to_bytes(signature.value), _CONTEXT + manifest_bytes(manifest))
    except InvalidSignature:
        return False
    return True


def why_untrusted(
    manifest: str, signatures: Iterable[Signature], trusted: Collection[str]
) -> str | None:
    """Return why no trusted key vouches for this manifest, or None when one does."""
    if not trusted:
        return "no trusted key is set (JAXDEPOT_TRUSTED_KEYS), so nothing downloaded is loaded"
    signatures = list(signatures)
    claimed = [signature for signature in signatures if signature.key in trusted]
    if any(is_valid(signature, manifest) for signature in claimed):
        return None
    if claimed:
        return f"the signature by {claimed[0].key} does not match the manifest"
    signers = ", ".join(signature.key for signature in signatures) or "nobody"
    return f"signed by {signers}, but the trusted keys are {', '.join(sorted(trusted))}"


def _to_text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _to_bytes(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))
