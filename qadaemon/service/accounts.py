"""Who may use the dashboard and the API: local accounts and API tokens."""

import hashlib
import secrets
import unicodedata
from dataclasses import replace
from typing import get_args

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from qadaemon.errors import InputError, NotFoundError
from qadaemon.model.user import Account, User, UserRole
from qadaemon.service.site import Site
from qadaemon.store import accounts, audit
from qadaemon.store.database import Database

PASSWORD_LENGTHS = range(12, 257)
MAX_NAME_LENGTH = 64
_HASHER = PasswordHasher()


def add_account(site: Site, name: str, password: str, *, role: UserRole, actor: str, reason: str = "") -> None:
    """Create a local account. The name is what the audit trail and sign-offs will show."""
    account = Account(user=User(name=_new_name(name), role=_checked(role)), password_hash=_hash(password))
    with site.write() as db:
        if accounts.find_account(db, account.user.name):
            raise InputError(f'The account "{account.user.name}" exists already.')
        accounts.save_account(db, account)
        audit.append(db, actor, "added account", f"{account.user.name} ({role})", reason)


def set_password(site: Site, name: str, password: str, *, actor: str, reason: str = "") -> None:
    """Change an account's password, which signs it out everywhere."""
    password_hash = _hash(password)
    with site.write() as db:
        account = _existing(db, name)
        accounts.save_account(db, replace(account, password_hash=password_hash))
        audit.append(db, actor, "changed password", account.user.name, reason)


def set_role(site: Site, name: str, role: UserRole, *, actor: str, reason: str = "") -> None:
    """Change an account's role. It applies at once, also to open pages."""
    with site.write() as db:
        account = _existing(db, name)
        accounts.save_account(db, replace(account, user=replace(account.user, role=_checked(role))))
        audit.append(db, actor, "changed role", f"{account.user.name} ({role})", reason)


def remove_account(site: Site, name: str, *, actor: str, reason: str = "") -> None:
    """Remove an account, which signs it out everywhere. What it did stays in the audit trail."""
    with site.write() as db:
        name = _existing(db, name).user.name
        accounts.delete_account(db, name)
        audit.append(db, actor, "removed account", name, reason)


def list_accounts(site: Site) -> list[User]:
    """All local accounts, by name."""
    with site.read() as db:
        return accounts.users(db)


def find_account(site: Site, name: str) -> Account | None:
    """The account with this name, if there is one."""
    with site.read() as db:
        return accounts.find_account(db, tidy_name(name))


def check_password(site: Site, name: str, password: str) -> Account | None:
    """The account, if the name and password are right."""
    account, password = find_account(site, name), unicodedata.normalize("NFKC", password)
    if account is None:
        _HASHER.hash(password)  # take as long as for a real account, so that names cannot be told by the wait
        return None
    try:
        _HASHER.verify(account.password_hash, password)
    except VerificationError:
        return None
    return account


def add_token(site: Site, name: str, *, actor: str, reason: str = "") -> str:
    """Create a token that reads the API. Only its hash is kept, so it cannot be shown again."""
    name, token = _new_name(name), f"qad_{secrets.token_urlsafe(32)}"
    with site.write() as db:
        if not accounts.insert_token(db, name, _sha256(token)):
            raise InputError(f'The token "{name}" exists already.')
        audit.append(db, actor, "added token", name, reason)
    return token


def remove_token(site: Site, name: str, *, actor: str, reason: str = "") -> None:
    """Revoke a token."""
    with site.write() as db:
        if not accounts.delete_token(db, tidy_name(name)):
            raise NotFoundError(f'There is no token "{name}". `qadaemon token list` shows them.')
        audit.append(db, actor, "removed token", name, reason)


def list_tokens(site: Site) -> list[str]:
    """The names of all tokens."""
    with site.read() as db:
        return accounts.token_names(db)


def check_token(site: Site, token: str) -> User | None:
    """The viewer that a valid token stands for."""
    with site.read() as db:
        name = accounts.token_name(db, _sha256(token))
    return User(name=name, role="viewer") if name else None


def tidy_name(name: str) -> str:
    """A name without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _new_name(name: str) -> str:
    name = tidy_name(name)
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(f"A name needs 1 to {MAX_NAME_LENGTH} printable characters.")
    return name


def _checked(role: UserRole) -> UserRole:
    if role not in get_args(UserRole):
        raise InputError(f'The role is "viewer" or "physicist", not "{role}".')
    return role


def _existing(db: Database, name: str) -> Account:
    if account := accounts.find_account(db, tidy_name(name)):
        return account
    raise NotFoundError(f'There is no account "{name}". `qadaemon account list` shows them.')


def _hash(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(f"A password needs {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
    return _HASHER.hash(unicodedata.normalize("NFKC", password))


def _sha256(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()  # 256 random bits need no slow hash
