"""The ``[dashboard]`` table of the configuration."""

from ipaddress import ip_address, ip_network
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from qadaemon.errors import ConfigError
from qadaemon.model.phantom import Definition


class DashboardSettings(Definition, frozen=True, kw_only=True):
    """Where the dashboard listens, and who may use it."""

    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] = 8501
    url: str = ""
    """What people type to reach it, where that is not this machine's loopback address."""
    sign_in: Literal["none", "accounts", "proxy"] = "none"
    sign_in_hours: Annotated[float, Meta(gt=0, le=24 * 366)] = 12.0
    certificate: str = ""
    private_key: str = ""
    """With ``certificate``, PEM files for HTTPS. Relative paths start at the data folder."""
    proxies: tuple[str, ...] = ()
    """Addresses or networks of the reverse proxy. When set, nobody else may connect."""
    user_header: str = "X-Forwarded-User"
    groups_header: str = "X-Forwarded-Groups"
    physicists: tuple[str, ...] = ()
    physicist_groups: tuple[str, ...] = ()
    """With ``physicists``, who may change things under ``sign_in = "proxy"``. All others are viewers."""

    def __post_init__(self) -> None:
        # msgspec reports a ValueError with the table's name.
        if self.host != "localhost":
            ip_address(self.host)
        for proxy in self.proxies:
            if ip_network(proxy).prefixlen == 0:
                raise ValueError(f"`proxies` must name the proxy, and {proxy} is every address")
        parts = urlsplit(self.url)
        if self.url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/")):
            raise ValueError('`url` must be a scheme and a host, such as "https://qa.example.org:8501"')
        if bool(self.certificate) != bool(self.private_key):
            raise ValueError("HTTPS needs both `certificate` and `private_key`")

    @property
    def address(self) -> str:
        """The dashboard's address, for links and messages.

        >>> DashboardSettings().address
        'http://127.0.0.1:8501'
        """
        host = f"[{self.host}]" if ":" in self.host else self.host
        return self.url.rstrip("/") or f"{'https' if self.certificate else 'http'}://{host}:{self.port}"

    def require_safe(self) -> None:
        """Refuse settings under which others could reach the dashboard unchecked, or read passwords off the wire."""
        if self.sign_in == "proxy" and not self.proxies:
            raise ConfigError('[dashboard] sign_in = "proxy" needs `proxies`, the addresses that may name a user.')
        if is_loopback(self.host) and is_loopback(urlsplit(self.address).hostname or "") and not self.proxies:
            return
        if self.sign_in == "none":
            raise ConfigError(
                'Other machines could reach the dashboard, so it needs sign-in: set sign_in = "accounts" or "proxy" '
                "under [dashboard]."
            )
        if not (self.certificate or self.proxies):
            raise ConfigError(
                "Other machines could reach the dashboard, so it needs HTTPS: set `certificate` and `private_key` "
                "under [dashboard], or `proxies` if a reverse proxy provides it."
            )
        if urlsplit(self.url).scheme != "https":
            raise ConfigError("Set `url` under [dashboard] to the https:// address that people will type.")


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
