"""The model as if/else code, in each language."""
