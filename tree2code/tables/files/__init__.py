"""The file formats: delimited text, workbooks and Parquet. No other package knows them."""
