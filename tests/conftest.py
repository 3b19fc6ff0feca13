import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        # Workers share the cores, and OpenMP's idle threads spin. The kernels still get two.
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="2")
    config.addinivalue_line("markers", "real_data: needs the public data sets in GNNAUTO_DATA")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("GNNAUTO_DATA"):
        pytest.skip("needs the public data sets: set GNNAUTO_DATA to a folder for them")
