"""`import`."""

from dataclasses import replace
from pathlib import Path

import click

from tree2code.cli.arguments import PATH, Ruling, data_option, json_option, ruling_options, trust_option
from tree2code.cli.compiling import finish_verifying
from tree2code.cli.printing import notify, overview, print_json, print_overview, warn
from tree2code.files import refuse_to_overwrite
from tree2code.importers.model_files import read_model_file
from tree2code.importers.observing import with_data
from tree2code.ir.labels import positive_class
from tree2code.ir.policy import Deciding
from tree2code.review import reviewed
from tree2code.review.sample import Sample
from tree2code.review.tidying import tidied
from tree2code.tables import Source, read_scoring
from tree2code.verification.source_file import compare_with_library


@click.command("import")
@click.argument("file", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="FILE", help="The model file to write.")
@data_option("Real rows: they give the rules their counts, and are compared with the source.")
@click.option("--target", metavar="COLUMN", help="The column that the model predicts.")
@click.option("--positive", metavar="CLASS", help="Default: 1, true or yes; else the rarer class.")
@click.option("--tidy", is_flag=True, help="Shorten thresholds where no row of --data moves. That is a new model.")
@ruling_options
@trust_option
@click.option("--no-verify", is_flag=True, help="Do not compare with the library that wrote the file.")
@json_option
def import_(
    file: Path,
    output: Path,
    source: Source | None,
    target: str | None,
    positive: str | None,
    tidy: bool,
    ruling: Ruling,
    trust_pickle: bool,
    no_verify: bool,
    as_json: bool,
) -> None:
    """Read a model that scikit-learn, LightGBM, XGBoost or CatBoost fitted.

    \b
    Example:
      tree2code import lightgbm.txt --data loans.csv --target defaulted -o model.json
    """
    refuse_to_overwrite(output, [file, *ruling.files, *([source.path] if source else [])])
    if not source and (tidy or ruling.policy or ruling.deciding != Deciding()):
        raise click.UsageError("--tidy, --policy and --cutoff need real rows. Pass --data.")
    read = read_model_file(file, trust_pickle)
    model = replace(read.model, target=target or read.model.target)
    notify(model.record.get("notices", ()))
    data = source and read_scoring(source, model, target=bool(target) or "optional")
    report = None
    if read.open_source and not no_verify:
        compared = compare_with_library(file, trust_pickle, [data.encoded] if data else [])
        if isinstance(compared, str):
            notify([f"Not compared with its own library: {compared}"])
        else:
            report = compared
    if source and data:
        notify(data.notices)
        unseen = ruling.deciding.calibration is not None  # the user vouches that it was not fitted on them
        model = with_data(model, data.encoded, data.target, data.input_names, source.stem, unseen)
    if positive is not None:
        model = replace(model, positive=positive_class(model.classes, wanted=positive))
    if data:
        model = tidied(model, data.encoded) if tidy else model
        model = reviewed(model, Sample.of(model, data.encoded, data.target), ruling.policy, ruling.deciding)
        warn(model)
    if report is None or report.ok:
        model.save(output)
        if not as_json:
            print_overview(model)
            click.echo(f"Wrote {output}")
    if report is not None:
        finish_verifying(report, as_json, {"model": overview(model)})
    elif as_json:
        print_json({"model": overview(model)})
