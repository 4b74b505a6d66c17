import pytest

from qadaemon.service.site import open_site


@pytest.fixture
def site_with(tmp_path):
    """Opens a new site under this configuration."""

    def opened(text=""):
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data" / "qadaemon.toml").write_text(text)
        return open_site(tmp_path / "data", create=True)

    return opened


@pytest.fixture
def site(site_with):
    return site_with()
