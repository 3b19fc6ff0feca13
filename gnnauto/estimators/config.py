"""An estimator's options as typed records, and how each "auto" among them is settled."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from gnnauto.estimators.parameters import ClassifierOptions
from gnnauto.families.base import Family, NetworkOptions, shared_defaults
from gnnauto.families.options import fixed_fields, is_auto, record_of
from gnnauto.graph import Examples
from gnnauto.network.architecture import Widths
from gnnauto.network.footprint import Footprint
from gnnauto.network.planning import Plan, Planner
from gnnauto.ops.dispatch import for_training
from gnnauto.tasks.facts import Facts

_MOST_NODES_FOR_CONSISTENCY = 50_000
_NOT_KEPT = ("callbacks", "random_state", "verbose", "warm_start")


class Config(NamedTuple):
    """All the options. A regressor has a classifier's too, switched off."""

    family: Family
    network: NetworkOptions
    training: ClassifierOptions

    @classmethod
    def of(cls, family: Family, values: Mapping[str, Any]) -> Self:
        training = record_of(ClassifierOptions, {"consistency": 0.0, **values})
        return cls(family, record_of(family.Options, values), training)

    def as_dict(self) -> dict[str, Any]:
        """What an estimator shows, and keeps, as ``config_``."""
        values = vars(self.network) | vars(self.training)
        return {name: value for name, value in values.items() if name not in _NOT_KEPT}

    def updated(self, values: Mapping[str, Any]) -> Self:
        return self.of(self.family, {**vars(self.network), **vars(self.training), **values})

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """Give those of the options that are "auto" these values."""
        now = vars(self.network) | vars(self.training)
        return self.updated({name: each for name, each in defaults.items() if is_auto(now[name])})

    @property
    def trains_on_all_nodes(self) -> bool:
        """Batch statistics and the consistency term involve every node, so none can be pruned."""
        return self.network.norm == "batch" or bool(self.training.consistency)

    def footprint(self, widths: Widths, values_per_row: float) -> Footprint:
        cost, is_portable = self.family.cost(self.network), for_training() == "portable"
        return Footprint(cost, self.network.n_layers, values_per_row, widths, is_portable)

    def resuming(self, before: "Config") -> Self:
        """For a warm start: hold the network to the shape that it has."""
        now, old = self.as_dict(), before.as_dict()
        kept = {}
        if before.network.precomputed and is_auto(self.training.batch_size):
            kept["batch_size"] = before.training.batch_size
        for field in fixed_fields(self.network) + fixed_fields(self.training):
            name = field.name
            is_open = not field.init or (is_auto(field.default) and is_auto(now[name]))
            if not is_open and now[name] != old[name]:
                raise ValueError(
                    f"warm_start cannot change {name} from {old[name]!r} to {now[name]!r}. Set "
                    "warm_start=False to start again."
                )
            kept[name] = old[name]
        return self.updated(kept)


def settle(
    given: Config,
    facts: Facts,
    examples: Examples,
    held_out: Examples | None,
    *,
    widths: Widths,
    values_per_row: float,
    may_precompute: bool,
) -> tuple[Config, Plan]:
    """Give every "auto" its value, from the training `examples` and the validation ones."""
    family = given.family
    defaults = shared_defaults(facts) | family.defaults(given.network, facts)
    # The term helps where dropout is strong and labels few, but costs a whole-graph epoch.
    is_affordable = facts.is_exclusive and facts.n_nodes <= _MOST_NODES_FOR_CONSISTENCY
    defaults["consistency"] = float(facts.wide and facts.lean_on_graph and is_affordable)
    if facts.whole_graphs:
        defaults["l2"] = 1 / len(examples)  # a unit Gaussian prior on the weights
    config = given.with_defaults(defaults)
    plan = Planner(
        examples=examples,
        held_out=held_out,
        footprint=config.footprint(widths, values_per_row),
        batch_size=given.training.batch_size,
        fanout=given.training.fanout,
        memory_limit=given.training.memory_limit,
        can_precompute=may_precompute and family.can_precompute(config.network, examples.graph),
        all_nodes=config.trains_on_all_nodes,
        needs_full_batch=given.training.consistency not in ("auto", 0),
    ).plan()
    config = config.updated(plan._asdict() | ({"consistency": 0.0} if plan.batch_size else {}))
    stops_early = held_out is not None and config.training.patience is not None
    config = config.with_defaults(
        {
            "learning_rate": family.learning_rate(config.network),
            "monitor": "accuracy" if config.training.consistency else "loss",
            "patience": plan.auto_patience(len(examples)),
            "max_epochs": plan.auto_epochs(len(examples), facts.whole_graphs, stops_early),
        }
    )
    if config.network.input_dropout is None:
        config.network.input_dropout = config.network.dropout
    return config, plan
