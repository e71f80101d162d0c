"""Files and frames as typed columns. The only code that knows file formats."""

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
