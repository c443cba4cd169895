"""The `jaxdepot` command. `main` finds one of the `commands`, which prints through `output`."""
