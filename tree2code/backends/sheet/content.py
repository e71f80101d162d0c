"""Collects the whole sheet as plain data: all of its wording, and none of its layout."""

from collections.abc import Sequence
from dataclasses import dataclass

from tree2code.analysis.counting import sample_role
from tree2code.backends.options import Options
from tree2code.backends.rendering import summary
from tree2code.backends.sheet.cutoff_table import cutoff_section
from tree2code.backends.sheet.decisions import OVERRIDES_NOTE, describe_overrides
from tree2code.backends.sheet.effects import EffectDescription, describe_effects, effects_section
from tree2code.backends.sheet.ensemble_reasons import ensemble_reasons_section, wordings_listing
from tree2code.backends.sheet.ensemble_steps import steps_listing
from tree2code.backends.sheet.history import history_section
from tree2code.backends.sheet.identity import identity_facts
from tree2code.backends.sheet.importances import importances_section
from tree2code.backends.sheet.inputs import InputDescription, describe_inputs, input_notes, unused_input_facts
from tree2code.backends.sheet.listings import Entry, Listing
from tree2code.backends.sheet.method import method_section
from tree2code.backends.sheet.monitoring_limits import monitoring_section
from tree2code.backends.sheet.questions import first_question_section
from tree2code.backends.sheet.reasons import reasons_section
from tree2code.backends.sheet.rule_notes import rule_notes, unlisted_rules_note
from tree2code.backends.sheet.rules import Rule, describe_rules
from tree2code.backends.sheet.score_tables import score_sections
from tree2code.backends.sheet.sign_off import changes_section, sign_off_section, verification_section
from tree2code.backends.sheet.summary import summary_section
from tree2code.ir import Model
from tree2code.wording.history import history_lines
from tree2code.wording.section import Fact, Section


@dataclass(frozen=True)
class Sheet:
    """Everything that the sheet says, in the order in which it says it."""

    name: str
    opening_lines: list[str]
    identity: list[Fact]
    summary: Section
    opening_sections: list[Section]  # what was measured of an ensemble
    effects: list[EffectDescription]  # which end the last of those sections
    sample_name: str  # what the counted rows are called, such as "training"
    input_notes: list[str]
    inputs: list[InputDescription]
    unused_inputs: list[Fact]
    overrides_note: str
    overrides: list[Entry]
    ensemble_reasons: Section | None
    listings: list[Listing]  # an ensemble's reason wordings and steps
    unlisted_rules: str | None  # the note that an ensemble's sheet has where it does not list the rules
    rule_notes: list[str]
    trees: list[list[Rule]]  # empty for an ensemble, unless all of its rules were asked for
    history: list[str]  # for the table of rules, which has no sections
    closing_sections: list[Section]


def describe_model(model: Model, options: Options) -> Sheet:
    """Return the wording of a model's sheet."""
    is_ensemble = not model.is_single_tree
    lists_rules = options.all_rules or not is_ensemble
    return Sheet(
        name=options.name,
        opening_lines=summary(model),
        identity=list(identity_facts(model, options.name)),
        summary=summary_section(model),
        opening_sections=list(filter(None, [*score_sections(model), effects_section(model)])),
        effects=describe_effects(model),
        sample_name=sample_role(model),
        input_notes=list(input_notes(model)),
        inputs=describe_inputs(model),
        unused_inputs=list(unused_input_facts(model)),
        overrides_note=OVERRIDES_NOTE,
        overrides=describe_overrides(model),
        ensemble_reasons=ensemble_reasons_section(model),
        listings=list(filter(None, [wordings_listing(model), steps_listing(model)])) if is_ensemble else [],
        unlisted_rules=unlisted_rules_note(model, options.all_rules) if is_ensemble else None,
        rule_notes=list(rule_notes(model)) if lists_rules else [],
        trees=[describe_rules(model, tree_index) for tree_index in range(len(model.trees))] if lists_rules else [],
        history=history_lines(model),
        closing_sections=_closing_sections(model, options.changes),
    )


def _closing_sections(model: Model, changes: Sequence[str]) -> list[Section]:
    """Return those of the sections after the rules that this model has."""
    sections = [
        history_section(model),
        cutoff_section(model),
        importances_section(model),
        method_section(model),
        first_question_section(model),
        reasons_section(model),
        changes_section(changes),
        verification_section(model),
        monitoring_section(model),
        sign_off_section(model),
    ]
    return [section for section in sections if section is not None]
