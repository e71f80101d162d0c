"""`compile`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from tree2code.api.arguments import Data, ModelOrPath, as_model, backends_and_options, paths_among
from tree2code.api.comparing import compare
from tree2code.api.known_types import with_known_types
from tree2code.api.notices import notify
from tree2code.api.options import CompileAndReadOptions, Switch, Text
from tree2code.api.results import Written
from tree2code.api.validation import checks_options
from tree2code.backends import Options, generate, sql
from tree2code.backends.options import Comparison
from tree2code.bundle.folder import MODEL_FILE, write_folder
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath
from tree2code.ir import Model
from tree2code.reports.changes import changes_headline, changes_section
from tree2code.tables import cleaning_notices
from tree2code.verification.sql_self_test import self_test_files


@checks_options
def compile(
    model: ModelOrPath,
    output: StrPath,
    *,
    previous: ModelOrPath | None = None,
    data: Data = None,
    database: Text = None,
    force: Switch = False,
    trust_pickle: Switch = False,
    **options: Unpack[CompileAndReadOptions],
) -> Written:
    """Write a model into the folder `output`, as C, Python, SQL and a rule sheet.

    With `types`, a file, or `database`, a URL, the SQL is written for the columns that its table really has.
    With `previous`, the model's last version, the sheet says what changed, and with `data` for which rows.
    `force` overwrites generated files that have been edited.
    """
    folder = Path(output)
    backends, backend_options = backends_and_options(options, database)
    # The folder's own model may be saved over: it is the same model, in today's format.
    model_file = [path for path in paths_among(model) if path.resolve() != (folder / MODEL_FILE).resolve()]
    model = as_model(model, trust_pickle)
    types = options.get("types")
    if "sql" in backends:
        backend_options = with_known_types(model, backend_options, types, database)
    if previous is not None:
        changes = compare(as_model(previous), model, data, None, options)
        backend_options = replace(
            backend_options, comparison=Comparison(changes_headline(changes), changes_section(changes))
        )
    elif data is not None:
        raise Tree2CodeError("--data is for the swap sets against --previous. `import --data` adds counts.")
    inputs = [*model_file, *paths_among(previous, data, types)]
    return write_files(model, folder, backends, backend_options, inputs, force)


def write_files(
    model: Model,
    folder: Path,
    backends: Sequence[str],
    options: Options,
    inputs: Sequence[Path],
    force: bool,
    untested: tuple[str, ...] = (),
) -> Written:
    """Generate the backends' files, and write them beside the model. None of the `inputs` is overwritten.

    The `untested` dialects get a self-test even if the options ask for none.
    """
    texts = generate(model, backends, options)
    to_test = options.dialects if options.self_test else untested
    if to_test:
        texts |= self_test_files(model, options, to_test)
    files = write_folder(model, folder, backends, options, texts, inputs, force)
    notify(cleaning_notices(model))
    if "sql" in backends:
        notify(sql.notices(model, options))
    return Written(folder, files)
