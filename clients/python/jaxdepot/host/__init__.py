"""The machine apart from any runtime: its `cpu`, its `text_files`, and another's `target_file`."""
