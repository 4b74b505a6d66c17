import pytest

from tests.ui.sites import build_site


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """A site that no test may change."""
    return build_site(tmp_path_factory.mktemp("history"))
