import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from qadaemon.errors import StorageError
from qadaemon.service.site import open_site
from qadaemon.store import audit
from qadaemon.store.database import SCHEMA, migrate

COUNTER = """
import sys
from pathlib import Path
from qadaemon.store.database import writing
for _ in range(40):
    with writing(Path(sys.argv[1])) as db:
        [(count,)] = db.execute("SELECT at FROM marks").fetchall()
        db.execute("UPDATE marks SET at = ?", (count + 1,))
"""


@pytest.fixture
def site(tmp_path):
    site = open_site(tmp_path / "new" / "data", create=True)
    with site.write() as db:
        audit.append(db, "physicist", "commented", "alert 1")
    return site


def later_schema(tmp_path, script):
    schema = shutil.copytree(SCHEMA, tmp_path / "schema")
    folder = schema / f"v{len(list(schema.glob('v*'))) + 1}"
    folder.mkdir()
    (folder / "change.sql").write_text(script)
    return schema


def test_a_missing_folder_is_an_error_and_is_not_made(tmp_path):
    with pytest.raises(StorageError, match="holds no qadaemon data"):
        open_site(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_the_data_folder_is_private_even_if_it_was_not(site, tmp_path):
    site.data.chmod(0o755)
    open_site(site.data, create=True)
    assert (site.data.stat().st_mode & 0o777, site.database.stat().st_mode & 0o777) == (0o700, 0o600)
    tmp_path.chmod(0o1777)
    with pytest.raises(StorageError, match="shared by all users"):
        open_site(tmp_path, create=True)


def test_an_older_format_is_migrated_with_its_rows(site, tmp_path):
    migrate(site.database, later_schema(tmp_path, "ALTER TABLE audit ADD COLUMN place TEXT DEFAULT 'here';"))
    with site.read() as db:
        assert db.execute("SELECT actor, place FROM audit").fetchall() == [("physicist", "here")]


def test_a_migration_that_fails_leaves_the_older_format_whole(site, tmp_path):
    with pytest.raises(StorageError, match="no such table"):
        migrate(site.database, later_schema(tmp_path, "DROP TABLE audit;\nDROP TABLE missing;"))
    with open_site(site.data).read() as db:
        assert db.table("audit").count == 1


def test_a_newer_format_is_refused_untouched(site, tmp_path):
    migrate(site.database, later_schema(tmp_path, "CREATE TABLE future (id INTEGER);"))
    before = site.database.read_bytes()
    with pytest.raises(StorageError, match="upgrade qadaemon"):
        open_site(site.data, create=True)
    assert site.database.read_bytes() == before


def test_other_files_under_the_databases_name_are_refused_untouched(tmp_path):
    path = tmp_path / "qadaemon.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE recipes (name TEXT)")
    for content, words in ((path.read_bytes(), "another program's"), (b"plain text " * 99, "not a database")):
        path.write_bytes(content)
        with pytest.raises(StorageError, match=words):
            open_site(tmp_path)
        assert path.read_bytes() == content


@pytest.mark.parametrize("statement", ["UPDATE audit SET actor = 'other'", "DELETE FROM audit"])
def test_the_audit_trail_is_append_only(site, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"), site.write() as db:
        db.execute(statement)


def test_processes_that_read_then_write_lose_no_update(site):
    with site.write() as db:
        db.execute("INSERT INTO marks VALUES ('count', 0)")
    writers = [subprocess.Popen([sys.executable, "-c", COUNTER, site.database]) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    with site.read() as db:
        assert db.execute("SELECT at FROM marks").fetchall() == [(80,)]
