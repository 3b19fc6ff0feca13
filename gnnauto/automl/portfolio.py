"""The order in which the families' known-good networks are tried, before the oracle's own."""

from typing import Any

from gnnauto.automl.networks import MLP, OWN_AXES, family_of, network_params
from gnnauto.families import FAMILIES
from gnnauto.families.chebnet import WITHOUT_EDGES
from gnnauto.families.portfolio import PLAIN, Choices, Situation
from gnnauto.tasks.facts import Facts

_USUAL = PLAIN | {name: axis.usual for name, axis in OWN_AXES.items()}


def portfolio_for(situation: Situation) -> list[Choices]:
    """Return all families' networks for one kind of data, the most promising first."""
    ranked = [
        (rank, _USUAL | {"family": family.variants[0]} | choices)
        for family in FAMILIES.values()
        for rank, choices in family.portfolio.get(situation, {}).items()
    ]
    return [choices for _, choices in sorted(ranked, key=lambda pair: pair[0])]


def ordered_portfolio(facts: Facts) -> list[Choices]:
    """Return the networks that suit the facts, then the first for each other situation.

    Facts from a few labels can mislead, and the others give the oracle a wider view.
    """

    def mismatches(situation: Situation) -> int:
        return sum(getattr(facts, name) != wanted for name, wanted in situation.value)

    possible = [
        each for each in Situation if (each is Situation.WHOLE_GRAPHS) == facts.whole_graphs
    ]
    suited, *others = map(portfolio_for, sorted(possible, key=mismatches))
    if facts.edge_features:
        first = next(each for each in suited if family_of(each["family"]).reads_edge_features)
        suited = [first, *(each for each in suited if each is not first)]
    return [*suited, *(networks[0] for networks in others)]


def graph_free_network(facts: Facts) -> dict[str, Any]:
    """Return an MLP's parameters, with the others' tricks, lest the graph get their credit."""
    own: Choices = {"consistency": 1.0} if facts.few_labels else {"scaling": "robust"}
    choices = _USUAL | (own if facts.wide else {"dropout": 0.2, "input_dropout": 0.0})
    choices["family"] = family_of(MLP).title
    return network_params(facts, choices.__getitem__) | WITHOUT_EDGES | {"family": MLP}
