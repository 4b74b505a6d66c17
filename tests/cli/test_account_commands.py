import io

import pytest

from qadaemon.cli import main
from qadaemon.service import accounts
from qadaemon.service.history.review import audit_trail
from qadaemon.service.site import open_site

PASSWORD = "pässword of some length"


@pytest.fixture
def site(tmp_path):
    return open_site(tmp_path, create=True)


@pytest.fixture
def run(site, monkeypatch):
    def run(*words, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{typed}\r\n"))
        return main([*words, "--data", str(site.data)])

    return run


def stored_bytes(site):
    return b"".join(path.read_bytes() for path in site.data.rglob("*") if path.is_file())


def test_an_account_is_added_changed_and_removed_with_an_audit_trail(site, run):
    assert run("account", "add", "Kim Lee", typed=PASSWORD) == 0
    assert accounts.check_password(site, "kim  lee", "pa\u0308ssword of some length").user.role == "viewer"
    assert accounts.check_password(site, "Kim Lee", PASSWORD.upper()) is None
    assert PASSWORD.encode() not in stored_bytes(site)

    assert run("account", "role", "Kim Lee", "physicist") == 0
    assert accounts.list_accounts(site)[0].role == "physicist"
    assert run("account", "remove", "Kim Lee") == 0
    assert accounts.check_password(site, "Kim Lee", PASSWORD) is None
    assert [entry.action for entry in audit_trail(site)] == ["removed account", "changed role", "added account"]


def test_mistakes_are_explained_and_change_nothing(site, run, capsys):
    run("account", "add", "kim", typed=PASSWORD)

    assert run("account", "add", "KIM", typed="another long password") == 1
    assert run("account", "password", "kim", typed="short") == 1
    assert run("account", "remove", "lee") == 1
    printed = capsys.readouterr().err
    assert all(cause in printed for cause in ("exists already", "12 to 256 characters", 'no account "lee"'))
    assert accounts.check_password(site, "kim", PASSWORD)


def test_a_token_is_printed_once_and_never_stored(site, run, capsys):
    run("token", "add", "monitoring")
    token = capsys.readouterr().out.strip()

    assert accounts.check_token(site, token).name == "monitoring"
    assert token.encode() not in stored_bytes(site)
    assert run("token", "add", "Monitoring") == 1
    run("token", "list")
    assert capsys.readouterr().out.split()[-1] == "monitoring"
    run("token", "remove", "monitoring")
    assert accounts.check_token(site, token) is None
