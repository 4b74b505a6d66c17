"""Local accounts and API tokens."""

from qadaemon.model.user import Account, User
from qadaemon.store.database import Database


def find_account(db: Database, name: str) -> Account | None:
    row = db.execute("SELECT name, role, password_hash FROM accounts WHERE name = ?", (name,)).fetchone()
    return Account(user=User(name=row[0], role=row[1]), password_hash=row[2]) if row else None


def users(db: Database) -> list[User]:
    return [User(**row) for row in db.query("SELECT name, role FROM accounts ORDER BY name")]


def save_account(db: Database, account: Account) -> None:
    db.execute("REPLACE INTO accounts VALUES (?, ?, ?)", (account.user.name, account.user.role, account.password_hash))


def delete_account(db: Database, name: str) -> None:
    db.execute("DELETE FROM accounts WHERE name = ?", (name,))


def token_names(db: Database) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM api_tokens ORDER BY name")]


def token_name(db: Database, sha256: str) -> str | None:
    row = db.execute("SELECT name FROM api_tokens WHERE sha256 = ?", (sha256,)).fetchone()
    return row[0] if row else None


def insert_token(db: Database, name: str, sha256: str) -> bool:
    """False if the name is taken."""
    return bool(db.execute("INSERT OR IGNORE INTO api_tokens VALUES (?, ?)", (name, sha256)).rowcount)


def delete_token(db: Database, name: str) -> bool:
    """False if there is no such token."""
    return bool(db.execute("DELETE FROM api_tokens WHERE name = ?", (name,)).rowcount)
