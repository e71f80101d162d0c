"""Opens our own model files, of the present format and of every released one.

    opening.py             checks a parsed file, and refuses one that was edited after its figures were derived
    format_1.py            moves the keys of a format 1 file into the present schema, and upgrades the model
    format_1_edits.py      finds edits in a format 1 file, which has no seal
    format_1_decisions.py  how format 1 decided, and the correction of its reasons

ir/schema.py declares the present format, and ir/document.py writes it.
"""
