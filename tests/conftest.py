import sys
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from qadaemon.settings.phantoms import load_phantoms

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

OUTSIDE_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    # The tests already run in one process for each core.
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def outside_data():
    """The folder of real and independently simulated scans, which are not part of the project."""
    if not OUTSIDE_DATA.is_dir():
        pytest.skip("The outside scans are not in ../shared/data.")
    return OUTSIDE_DATA


@pytest.fixture(scope="session")
def phantoms():
    return load_phantoms()


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    # Streamlit's AppTest leaves the page as __main__, which every worker process started later would then run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
