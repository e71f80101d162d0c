"""Reading the columns that divide a table's rows: the ids of `--group`, and the dates of `--holdout-after`."""
