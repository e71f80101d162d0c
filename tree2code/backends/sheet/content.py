"""Collects the whole sheet as plain data, in its reader's order: all of its wording, and none of its layout."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from tree2code.backends.options import Options
from tree2code.backends.rendering import one_line, summary
from tree2code.backends.sheet.cutoff_table import cutoff_section
from tree2code.backends.sheet.effects import effects_section
from tree2code.backends.sheet.ensemble_reasons import ensemble_reasons_section, wordings_listing
from tree2code.backends.sheet.ensemble_steps import steps_listing
from tree2code.backends.sheet.findings import findings_section
from tree2code.backends.sheet.guide import guide_section
from tree2code.backends.sheet.history import history_section
from tree2code.backends.sheet.identity import identity_listing
from tree2code.backends.sheet.importances import importances_section
from tree2code.backends.sheet.input_bands import input_bands_section
from tree2code.backends.sheet.inputs import inputs_listing
from tree2code.backends.sheet.listings import Listing
from tree2code.backends.sheet.method import method_section
from tree2code.backends.sheet.monitoring_limits import monitoring_section
from tree2code.backends.sheet.overrides import override_effects_section, overrides_listing
from tree2code.backends.sheet.questions import first_question_section
from tree2code.backends.sheet.reasons import reasons_section
from tree2code.backends.sheet.region_table import regions_section
from tree2code.backends.sheet.rule_cards import exact_outputs_listing, rules_listing, unlisted_rules_listing
from tree2code.backends.sheet.rules import Rule, describe_rules
from tree2code.backends.sheet.score_tables import score_sections
from tree2code.backends.sheet.sign_off import sign_off_section, verification_section
from tree2code.backends.sheet.summary import summary_section
from tree2code.backends.sheet.tree_diagram import tree_section
from tree2code.ir import Model
from tree2code.wording.fairness import fairness_section
from tree2code.wording.glossary import glossary_section
from tree2code.wording.section import Section
from tree2code.wording.validation import validation_section

Part = Section | Listing

_APPENDIX = Section("Appendix", ["From here on come the exact figures, the method and the settings, and a glossary."])
_TEXTS_FOR_THE_GLOSSARY = 2000  # of each part. The rules of a large tree only repeat their terms


@dataclass(frozen=True)
class Sheet:
    """Everything that the sheet says, in the order in which it says it."""

    title: str
    opening_lines: list[str]
    parts: list[Part]  # the first is page one
    rules: list[Rule]  # a single tree's

    @cached_property
    def card_names(self) -> frozenset[str]:
        """The names of the rules and the policy rules, which a table's cell can link to."""
        listings = (part for part in self.parts if isinstance(part, Listing))
        return frozenset(entry.name for listing in listings for entry in listing.entries if entry.name)


def describe_model(model: Model, options: Options) -> Sheet:
    """Return the wording of a model's sheet."""
    rules = describe_rules(model) if model.is_single_tree else []
    how_it_decides = _tree_parts(model, rules) if model.is_single_tree else _ensemble_parts(model)
    drafted = [
        summary_section(model, options.comparison),
        guide_section(model),
        *how_it_decides,
        *_evidence_parts(model, options),
        *_appendix_parts(model, options, rules),
    ]
    parts = [part for part in drafted if part is not None]
    sign_off = sign_off_section(model)
    texts = (text for part in [*parts, sign_off] for text in islice(part.texts(), _TEXTS_FOR_THE_GLOSSARY))
    return Sheet(_title(model, options.name), summary(model), [*parts, glossary_section([], texts), sign_off], rules)


def _title(model: Model, name: str) -> str:
    policy = model.policy
    title = f"Rule sheet: {one_line(policy.name) if policy and policy.name else name}"
    return f"{title}, version {one_line(policy.version)}" if policy and policy.version else title


def _tree_parts(model: Model, rules: list[Rule]) -> Iterator[Part | None]:
    yield overrides_listing(model)
    yield tree_section(model)
    yield rules_listing(model, rules)
    yield reasons_section(model)
    yield cutoff_section(model)


def _ensemble_parts(model: Model) -> Iterator[Part | None]:
    yield overrides_listing(model)
    yield from score_sections(model)
    yield effects_section(model)
    yield ensemble_reasons_section(model)
    yield wordings_listing(model)


def _evidence_parts(model: Model, options: Options) -> Iterator[Part | None]:
    yield options.comparison.section if options.comparison else None
    yield override_effects_section(model)
    if validation := model.evaluation.validation:
        yield validation_section(model, validation)
        yield fairness_section(model, validation.fairness) if validation.fairness else None
    yield input_bands_section(model)
    yield history_section(model)


def _appendix_parts(model: Model, options: Options, rules: list[Rule]) -> Iterator[Part | None]:
    yield _APPENDIX
    yield identity_listing(model, options.name)
    yield inputs_listing(model)
    if model.is_single_tree:
        yield exact_outputs_listing(model, rules)
    else:
        yield steps_listing(model)
        yield unlisted_rules_listing(model, options.all_rules)
    yield findings_section(model)
    yield method_section(model)
    yield importances_section(model)
    yield first_question_section(model)
    yield regions_section(model)
    yield monitoring_section(model)
    yield verification_section(model)
