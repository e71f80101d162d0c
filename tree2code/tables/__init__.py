"""Reading files and frames as the float64 values that a model is trained on, or scores.

Follow the cell " $1,300" from a CSV file to the number 1300.0:

    1. opening.py opens the file as a Table. files/ finds its format, encoding, separator and header.
    2. DuckDB casts the columns of plain numbers. This one is not plain, so it comes as text.
    3. cells/text_column.py reduces the column to its distinct texts, and trims them: "$1,300".
    4. The column needs a type. In training, datasets/ guesses "number" from the cells and records that on a Feature.
       In scoring, scoring/ takes it from the model's Feature.
    5. The text is no mark for a missing value, so cells/number_notation.py parses it: 1300.0, with the unit $.
    6. That value is spread over the rows that hold the text.

A frame that is given in the place of a file becomes a Table too, in frame_table.py. The estimators and
`Model.predict` take a shorter way: frames.py hands the columns to datasets/from_arrays.py or to encoding.py.
"""

from tree2code.tables.datasets.dataset import Dataset
from tree2code.tables.datasets.from_arrays import dataset_from_memory
from tree2code.tables.datasets.from_table import read_dataset
from tree2code.tables.input_contract import cleaning_notices, input_contract
from tree2code.tables.scoring.batches import Batch, read_scoring, read_texts, scoring_batches
from tree2code.tables.source import Source

__all__ = [
    "Batch",
    "Dataset",
    "Source",
    "cleaning_notices",
    "dataset_from_memory",
    "input_contract",
    "read_dataset",
    "read_scoring",
    "read_texts",
    "scoring_batches",
]
