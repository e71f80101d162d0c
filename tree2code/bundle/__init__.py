"""The output folder: a model, its generated files, and the manifest that lists them."""
