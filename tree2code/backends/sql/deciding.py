"""How an ensemble's query decides: the override, the verdict of the score, and at last what the row is told.

reasons.py has the steps between the last two. Each text that a row can be given has a number, so that the steps pass
only numbers on, and the outputs spell them out.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tree2code.backends.program import Deciding
from tree2code.backends.rendering import comment
from tree2code.backends.sql.cases import NULL, Arm, Case, Result, Value, case_of
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.lookups import by_band
from tree2code.backends.sql.steps import StepChain
from tree2code.backends.sql.trees import TreeWriter
from tree2code.ir.decisions import CODE_COLUMNS, MAX_REASONS, REASON_COLUMNS, Outcome

RANKED_OUTPUTS = ("decision", *REASON_COLUMNS, *CODE_COLUMNS)  # a reason can turn a decline into a referral


class _Message(NamedTuple):
    """A reason as it is given."""

    text: str
    code: str | None = None


def by_override(deciding: Deciding, writer: TreeWriter, number_of: Callable[[Outcome], int | None]) -> Value:
    """Return a number for the outcome of the override that decides a row, or NULL if none does."""
    results = [
        Result(str(number_of(outcome)), comment("; ".join((outcome.decision, *outcome.reasons)))) if outcome else NULL
        for outcome in deciding.override_outcomes
    ]
    tree = deciding.overrides
    return writer.write(tree, {leaf: results[position] for leaf, position in tree.leaf_numbers.items()})


class DecisionSteps:
    """Adds the steps to a chain. Its methods are called in their order here."""

    def __init__(self, deciding: Deciding, dialect: Dialect, writer: TreeWriter, chain: StepChain) -> None:
        self._deciding, self._dialect, self._writer, self._chain = deciding, dialect, writer, chain
        # One override has several outcomes if it refers the rows for which its reason would be untrue.
        outcomes = sorted(filter(None, deciding.override_outcomes), key=lambda outcome: outcome.override or 0)
        self._override_outcomes = {outcome: number for number, outcome in enumerate(dict.fromkeys(outcomes), 1)}
        self._referrals = [
            str(number) for number, wording in enumerate(deciding.wordings, 1) if wording.kind == "referral"
        ]
        self._messages = [_Message(wording.text, wording.code) for wording in deciding.wordings]
        self._override = self._verdict = ""

    def add_override(self) -> Value:
        """Add the step that finds a row's override, and return its number."""
        if not self._override_outcomes:
            return NULL
        self._chain.start("overrides", "Overrides: a number for the outcome of the first that the row meets.")
        value = by_override(self._deciding, self._writer, self._override_outcomes.get)
        self._override = self._chain.add("model_override", value, "integer")
        arms = [Arm(str(number), Result(str(outcome.override))) for outcome, number in self._override_outcomes.items()]
        return Case(arms, NULL, self._override)

    def add_verdict(self, raw: Sequence[str]) -> str:
        """Add the step in which the score decides, and return the test that it declines the row."""
        banded = self._deciding.verdict
        verdict = by_band(raw[banded.score.index], banded.bands, self._dialect)
        if self._override:
            verdict = case_of([Arm(f"{self._override} IS NOT NULL", NULL)], verdict)
        # Without a barrier, ClickHouse runs out of memory on a query that asks for the decision alone.
        purpose = "The cut-off: what the raw score says of a row that no override takes."
        self._chain.start("verdicts", purpose, is_barrier=True)
        self._verdict = self._chain.add("model_verdict", verdict, "text")
        return self._verdict_is("decline")

    def add_outcome(self, wordings: Sequence[str]) -> dict[str, Value]:
        """Add the steps that settle what a row is told, given the names of its wordings. Return `RANKED_OUTPUTS`."""
        chain, dialect = self._chain, self._dialect
        referral = self._add_referral(wordings)
        chain.start("outcomes", "The decision, and the number of each reason that is given.", is_barrier=True)
        decision = chain.add("model_decision", self._decision(wordings, referral), "text")
        words = [Arm(dialect.text(key), Result(dialect.text(word))) for key, word in self._deciding.words.items()]
        outputs: dict[str, Value] = {"decision": Case(words, NULL, decision)}
        for place in range(MAX_REASONS):
            message, possible = self._message(place, wordings, referral)
            name = chain.add(f"model_given_{place + 1}", message, "integer") if possible else ""
            texts = {number: self._messages[number - 1].text for number in possible}
            codes = {number: self._messages[number - 1].code for number in possible}
            outputs[REASON_COLUMNS[place]] = self._spelled_out(name, texts)
            outputs[CODE_COLUMNS[place]] = self._spelled_out(name, codes)
        return outputs

    def _add_referral(self, wordings: Sequence[str]) -> str:
        """Return the name of the first wording that refers the row, or "" if none can."""
        if not self._referrals or not wordings:
            return ""
        arms = [Arm(self._dialect.among(wording, self._referrals), Result(wording)) for wording in wordings]
        self._chain.start("referrals", "The first of those wordings that refers the row, as a reason would be untrue.")
        return self._chain.add("model_referral", Case(arms, NULL), "integer")

    def _decision(self, wordings: Sequence[str], referral: str) -> Value:
        def key(verdict: str) -> Result:
            return Result(self._dialect.text(verdict))

        verdict_of = {word: verdict for verdict, word in self._deciding.words.items()}
        arms = [Arm(test, key(verdict_of[outcome.decision])) for test, outcome in self._override_tests()]
        arms.append(Arm(self._verdict_is("approve"), key("approve")))
        if wordings:
            has_reasons = f"{wordings[0]} IS NOT NULL" + (f" AND {referral} IS NULL" if referral else "")
            arms.append(Arm(has_reasons, key("decline")))
        return Case(arms, key("refer"))

    def _message(self, place: int, wordings: Sequence[str], referral: str) -> tuple[Value, list[int]]:
        """Return the number of the reason that is given in one place, from 0, and the numbers that it can be."""
        deciding = self._deciding
        fixed = []
        for test, outcome in self._override_tests():
            if place < len(outcome.reasons):
                fixed.append((test, _Message(outcome.reasons[place], outcome.codes[place] if outcome.codes else None)))
        if place == 0:
            fixed.append((self._verdict_is("refer"), _Message(deciding.band_reason)))
            has_no_reason = self._verdict_is("decline") + (f" AND {wordings[0]} IS NULL" if wordings else "")
            fixed.append((has_no_reason, _Message(deciding.no_reason)))
        arms, possible = [], []
        for test, message in fixed:
            if message not in self._messages:
                self._messages.append(message)
            possible.append(self._messages.index(message) + 1)
            arms.append(Arm(test, Result(str(possible[-1]), comment(message.text))))
        if place >= len(wordings):
            return case_of(arms, NULL), possible
        if referral:
            arms.append(Arm(f"{referral} IS NOT NULL", Result(referral) if place == 0 else NULL))
        ranked = [n for n, wording in enumerate(deciding.wordings, 1) if place == 0 or wording.kind != "referral"]
        return case_of(arms, Result(wordings[place])), sorted({*ranked, *possible})

    def _spelled_out(self, number: str, texts: Mapping[int, str | None]) -> Value:
        arms = [Arm(str(key), Result(self._dialect.text(text))) for key, text in texts.items() if text is not None]
        return Case(arms, NULL, number) if arms else NULL

    def _override_tests(self) -> list[tuple[str, Outcome]]:
        return [(f"{self._override} = {number}", outcome) for outcome, number in self._override_outcomes.items()]

    def _verdict_is(self, verdict: str) -> str:
        return f"{self._verdict} = {self._dialect.text(verdict)}"
