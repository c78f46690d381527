"""Files, modules and definitions: where things are, before anything is traced."""
