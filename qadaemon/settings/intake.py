"""The ``[listener]``, ``[workers]``, ``[[watch]]``, ``[storage]`` and ``[backup]`` tables of the configuration."""

from ipaddress import ip_address, ip_network
from typing import Annotated

from msgspec import Meta

from qadaemon.errors import ConfigError
from qadaemon.model.phantom import Definition
from qadaemon.model.session import Role
from qadaemon.settings.dashboard import is_loopback

_Count = Annotated[int, Meta(ge=0, le=1_000_000)]


def _check_title(title: str) -> None:
    if (
        not (0 < len(title) <= 16 and title.isascii() and title.isprintable())
        or "\\" in title
        or title != title.strip()
    ):
        raise ValueError(f'The AE title "{title}" must be 1 to 16 ASCII characters, with no backslash or outer space')


class Sender(Definition, frozen=True, kw_only=True):
    """One ``[[listener.senders]]`` table: a console that may connect."""

    address: str
    """An IP address, or a network such as "10.2.7.0/24"."""
    ae_title: str

    def __post_init__(self) -> None:
        _check_title(self.ae_title)
        if ip_network(self.address).prefixlen == 0:
            raise ValueError(f"`address` must name the console, and {self.address} is every address")

    def is_at(self, address: str) -> bool:
        """Whether a caller's IP address is this sender's.

        >>> Sender(address="10.2.7.0/24", ae_title="CT1").is_at("::ffff:10.2.7.5")
        True
        """
        caller = ip_address(address)
        return (getattr(caller, "ipv4_mapped", None) or caller) in ip_network(self.address)


class ListenerSettings(Definition, frozen=True, kw_only=True):
    """Where consoles send, and which of them may."""

    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 11112
    ae_title: str = "QADAEMON"
    reference_ae_title: str = "QADAEMON_REF"
    settle_s: Annotated[float, Meta(ge=0, le=86_400)] = 30.0
    """A session is analysed once no image has come for this long."""
    timeout_s: Annotated[float, Meta(gt=0, le=3600)] = 60.0
    """A sender that falls silent for this long is dropped."""
    senders: tuple[Sender, ...] = ()
    """When set, nobody else may connect. Needed unless ``host`` is a loopback address."""
    certificate: str = ""
    private_key: str = ""
    """With ``certificate``, PEM files for DICOM TLS. Relative paths start at the data folder."""
    sender_authority: str = ""
    """A PEM file. When set, a sender must show a certificate that it has signed."""

    def __post_init__(self) -> None:
        if self.host != "localhost":
            ip_address(self.host)
        _check_title(self.ae_title)
        _check_title(self.reference_ae_title)
        if self.ae_title == self.reference_ae_title:
            raise ValueError("`ae_title` and `reference_ae_title` must differ")
        if bool(self.certificate) != bool(self.private_key) or (self.sender_authority and not self.certificate):
            raise ValueError("TLS needs both `certificate` and `private_key`")

    def require_safe(self) -> None:
        """Refuse settings under which anyone on the network could send."""
        if not (is_loopback(self.host) or self.senders):
            raise ConfigError(
                f"Other machines could reach the listener on {self.host}, so it takes only listed senders: add a "
                "[[listener.senders]] table with the `address` and `ae_title` of each console."
            )


class WorkerSettings(Definition, frozen=True, kw_only=True):
    """Who analyses."""

    processes: Annotated[int, Meta(ge=1, le=64)] = 1
    """The daemon starts one more, which it keeps free for small scans from the consoles."""
    timeout_s: Annotated[float, Meta(gt=0, le=86_400)] = 900.0
    """A session that takes longer is set aside."""
    dask_scheduler: str = ""
    """The address of a Dask cluster for `qadaemon reanalyze` and `qadaemon import`."""


class WatchedFolder(Definition, frozen=True, kw_only=True):
    """One ``[[watch]]`` table: a folder into which a scanner exports. Its files are only read."""

    folder: Annotated[str, Meta(min_length=1)]
    role: Role = "routine"


class StorageSettings(Definition, frozen=True, kw_only=True):
    """Disk space."""

    keep_images_days: _Count = 0
    """Delete images this long after they arrived, but for those of references and baselines. 0 keeps all."""
    warn_free_mb: _Count = 5000
    """An alert is raised below this, or below a fifth of the disk if that is less."""
    min_free_mb: _Count = 500
    """Images are refused below this, or below a twentieth of the disk if that is less."""


class BackupSettings(Definition, frozen=True, kw_only=True):
    """The daily copy of the database."""

    folder: Annotated[str, Meta(min_length=1)] = "backups"
    keep_days: _Count = 7
    """How many daily copies are kept. 0 makes none."""
