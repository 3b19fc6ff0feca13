"""The filters that a ChebNet learned."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from gnnauto.families.chebnet import Spectral
from gnnauto.inspection.unwrap import require_network
from gnnauto.network.stage import within


def frequency_response(model: Any, *, n_points: int = 101) -> pd.DataFrame:
    """Give how strongly each of a ChebNet's filters passes each graph frequency.

    Low frequencies are signals on which neighbours agree, and high ones those on which they differ.

    Parameters
    ----------
    model : estimator
        A fitted ChebNet, or a Pipeline or search that holds one.
    n_points : int, default=101

    Returns
    -------
    DataFrame
        ``layer``, from 1; ``frequency``, 2 λ / λmax, from 0 to 2; and ``response``. For the
        interpolated filter, that is the factor on a signal of this frequency. A classic layer has
        a matrix of factors, residual included, and the response is its root mean square gain over
        the input columns.
    """
    estimator = require_network(model, warn=True).estimator
    frequencies = np.linspace(0, 2, check_scalar(n_points, "n_points", Integral, min_val=2))
    weights = estimator.weights_
    responses = [
        stage.layer.response(
            within(weights, f"{prefix}layer."),
            weights.get(f"{prefix}dense.kernel"),
            frequencies - 1,
        )
        for prefix, stage, _ in estimator.architecture_.steps()
        if isinstance(stage.layer, Spectral)
    ]
    if not responses:
        raise TypeError(
            f"A {type(estimator).__name__} has no spectral filter: frequency_response needs a "
            "ChebNet. For a GAT, see attention."
        )
    return pd.DataFrame(
        {
            "layer": np.repeat(np.arange(1, len(responses) + 1), len(frequencies)),
            "frequency": np.tile(frequencies, len(responses)),
            "response": np.concatenate(responses),
        }
    )
