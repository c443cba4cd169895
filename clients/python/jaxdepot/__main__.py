"""`python -m jaxdepot`."""

from jaxdepot.cli.main import main

main(prog_name="jaxdepot")
