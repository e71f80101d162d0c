"""The steps that find a declined row's reasons from its contributions, as ir/deciding.py does.

    factors     how much each factor raises the risk
    top_1       the highest of those amounts
    rank_1      the first factor that has it; and then the same three times more, among the other factors
    wordings    what would be said of each input, by its value in the row
    groups      which input's wording each group takes
    reasons     the wording of each of the four factors

Until the last step of the query, a wording is a number: its position in `Deciding.wordings`, from 1.
"""

from collections.abc import Mapping, Sequence

from tree2code.backends.program import Deciding, Input
from tree2code.backends.rendering import comment
from tree2code.backends.sql.cases import BREAK, NULL, Arm, Case, Result, Value
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.links import greatest
from tree2code.backends.sql.steps import StepChain
from tree2code.backends.sql.trees import TreeWriter
from tree2code.ir.decisions import LEAST_CONTRIBUTION, MAX_REASONS, WORDING_KINDS


class ReasonSteps:
    """Adds the steps to a chain. `contributions` has the name of each input's, by its index."""

    def __init__(
        self,
        deciding: Deciding,
        inputs: Sequence[Input],
        contributions: Mapping[int, str],
        dialect: Dialect,
        writer: TreeWriter,
        chain: StepChain,
    ) -> None:
        self._deciding, self._inputs, self._dialect, self._writer, self._chain = (
            deciding,
            inputs,
            dialect,
            writer,
            chain,
        )
        sign = "-" if deciding.risk_sign < 0 else ""
        self._raising = {index: sign + name for index, name in contributions.items()}

    def add(self, is_declined: str) -> list[str]:
        """Add the steps, and return the names of the reasons' wordings. Each is NULL if there is no such reason."""
        if not self._deciding.factors:
            return []
        leading = self._rank(self._factor_totals(), is_declined)
        wordings = self._factor_wordings()
        arms = [Arm(str(number), Result(wording)) for number, wording in enumerate(wordings, 1)]
        self._chain.start("reasons", "Reasons: the wording of each factor that was ranked.")
        return [
            self._chain.add(f"model_reason_{place}", Case(arms, NULL, factor), "integer")
            for place, factor in enumerate(leading, 1)
        ]

    def _factor_totals(self) -> list[str]:
        self._chain.start("factors", "Ranking: how much each factor raises the risk.")
        return [
            self._chain.add(
                f"model_factor_{number}",
                Result(f" {BREAK}+ ".join(self._raising[index] for index in inputs)),
                comment=comment(", ".join(self._inputs[index].name for index in inputs)),
            )
            for number, inputs in enumerate(self._deciding.factors, 1)
        ]

    def _rank(self, totals: Sequence[str], is_declined: str) -> list[str]:
        """Return the names of the numbers of the leading factors."""
        chain, least = self._chain, self._dialect.double(LEAST_CONTRIBUTION)
        leading: list[str] = []
        for place in range(1, min(MAX_REASONS, len(totals)) + 1):
            # Each factor's number and total, with the tests that it has not been ranked yet.
            factors = [(n, total, [f"{taken} <> {n}" for taken in leading]) for n, total in enumerate(totals, 1)]

            chain.start(f"top_{place}", "The highest amount" + (" among the other factors." if leading else "."))
            highest = self._highest([self._or_zero(is_left, total) for _, total, is_left in factors])
            goes_on = f"{leading[-1]} IS NOT NULL" if leading else is_declined
            top = chain.add(f"model_top_{place}", Case([Arm(goes_on, highest)], NULL))

            chain.start(f"rank_{place}", f"Reason {place} is the first factor that has it, unless it is next to 0.")
            arms = [Arm(f"{top} IS NULL OR {top} <= {least}", NULL)]
            for number, total, is_left in factors:
                arms.append(Arm(" AND ".join([f"{total} = {top}", *is_left]), Result(str(number))))
            leading.append(chain.add(f"model_rank_{place}", Case(arms, NULL), "integer"))
        return leading

    def _factor_wordings(self) -> list[str]:
        """Return the name of each factor's wording."""
        chain, deciding = self._chain, self._deciding
        chain.start("wordings", "Wording: the number of what would be said of each input, for its value in the row.")
        worded = [Result(str(number), comment(wording.text)) for number, wording in enumerate(deciding.wordings, 1)]
        of_input = {
            index: chain.add(f"model_wording_{self._inputs[index].name}", self._by_wording(index, worded), "integer")
            for index in deciding.wording_trees
        }
        groups = {number: inputs for number, inputs in enumerate(deciding.factors, 1) if len(inputs) > 1}
        of_group = self._group_wordings(groups, of_input)
        return [of_group.get(number, of_input[inputs[0]]) for number, inputs in enumerate(deciding.factors, 1)]

    def _group_wordings(self, groups: Mapping[int, Sequence[int]], of_input: Mapping[int, str]) -> dict[int, str]:
        """Return the name of each group's wording, by the number of its factor."""
        chain, raising = self._chain, self._raising
        kinds = [
            Result(str(WORDING_KINDS.index(wording.kind) + 1), wording.kind) for wording in self._deciding.wordings
        ]
        chain.start("kinds", "Groups: the kind of each input's wording, or 0 if the input does not raise the risk.")
        kind_of = {}
        for index in (index for inputs in groups.values() for index in inputs):
            kind = Case([Arm(f"{raising[index]} > 0", self._by_wording(index, kinds))], Result("0"))
            kind_of[index] = chain.add(f"model_kind_{self._inputs[index].name}", kind, "integer")

        chain.start("group_kinds", "The highest kind in each group.")
        has_top_kind: dict[int, str] = {}
        for number, inputs in groups.items():
            top_kind = chain.add(f"model_group_kind_{number}", self._highest([kind_of[i] for i in inputs]), "integer")
            has_top_kind |= {index: f"{kind_of[index]} = {top_kind}" for index in inputs}

        chain.start("group_tops", "The highest amount among the inputs of that kind.")
        tops = {}
        for number, inputs in groups.items():
            amounts = [self._or_zero([has_top_kind[index]], raising[index]) for index in inputs]
            tops[number] = chain.add(f"model_group_top_{number}", self._highest(amounts))

        chain.start("group_wordings", "A group takes the wording of its first input with that kind and that amount.")
        of_group = {}
        for number, inputs in groups.items():
            arms = [
                Arm(f"{has_top_kind[index]} {BREAK}AND {raising[index]} = {tops[number]}", Result(of_input[index]))
                for index in inputs
            ]
            of_group[number] = chain.add(f"model_group_wording_{number}", Case(arms, NULL), "integer")
        return of_group

    def _by_wording(self, input_index: int, results: Sequence[Result]) -> Value:
        """Return the one of `results` that is at the position of an input's wording."""
        tree = self._deciding.wording_trees[input_index]
        return self._writer.write(tree, {leaf: results[position] for leaf, position in tree.leaf_numbers.items()})

    def _or_zero(self, conditions: Sequence[str], amount: str) -> str:
        if not conditions:
            return amount
        return f"CASE WHEN {' AND '.join(conditions)} THEN {amount} ELSE {self._dialect.double(0.0)} END"

    def _highest(self, values: Sequence[str]) -> Result:
        return Result(greatest([BREAK + value for value in values], self._dialect))
