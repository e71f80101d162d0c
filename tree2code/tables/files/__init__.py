"""The file formats: delimited text, workbooks and Parquet. No other package knows them.

Each is opened as a DuckDBTable, whose rows DuckDB reads. header.py finds the row of names in text and in workbooks.
"""
