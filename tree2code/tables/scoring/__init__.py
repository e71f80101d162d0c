"""A table as the rows that a model scores, and the predictions as a table. The model says what each column is."""
