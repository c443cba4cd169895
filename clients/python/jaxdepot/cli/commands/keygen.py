"""`jaxdepot keygen`."""

import os
from pathlib import Path

import click

from jaxdepot.errors import InvalidError
from jaxdepot.protocol.signing import SigningKey


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def command(file: Path) -> None:
    """Write a new private signing key to FILE, and print its public key.

    CI gets the file, as JAXDEPOT_SIGNING_KEY. Robots get the public key, as JAXDEPOT_TRUSTED_KEYS.
    """
    key = SigningKey.generate()
    try:
        with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
            stream.write(key.pem())
    except FileExistsError:
        raise InvalidError(f"{file} exists, and a key is never overwritten: name another") from None
    except OSError as error:
        raise InvalidError(f"cannot write {file}: {error.strerror}") from None
    click.echo(key.public)
