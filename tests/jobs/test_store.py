import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from dicomnode.config import Config
from dicomnode.errors import DicomnodeError
from dicomnode.jobs import migrations, tables
from dicomnode.jobs.errors import StoreError
from dicomnode.jobs.queries import job_details
from dicomnode.jobs.store import SQLITE_FILE, open_store
from tests.jobs.rows import analysed_job, arrive


def test_the_migrations_build_exactly_the_tables_in_the_code(store):
    with store.database.read() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == migrations.HEAD
        assert compare_metadata(context, tables.metadata) == []


def test_several_roles_can_start_on_an_empty_database_at_once(config):
    with ThreadPoolExecutor(3) as pool:
        stores = list(pool.map(open_store, [config] * 3))
    assert [arrive(store) for store in stores] == [1, 2, 3]
    for store in stores:
        store.close()


def test_a_start_waits_for_another_that_is_just_creating_the_file(tmp_path):
    other = sqlite3.connect(tmp_path / SQLITE_FILE, isolation_level=None, check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(0.3, other.close).start()
    with open_store(Config(data_dir=tmp_path)) as store:
        assert arrive(store) == 1


def test_a_database_from_a_newer_version_is_left_alone(config, store):
    with store.database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer dicomnode"):
        open_store(config)


def test_times_come_back_in_utc(store):
    created = job_details(store, arrive(store))["created_at"]
    assert created.utcoffset() == timedelta(0)
    assert abs(tables.now() - created) < timedelta(minutes=10)


def test_a_failed_transaction_leaves_nothing(store):
    job_id = arrive(store)
    with pytest.raises(ZeroDivisionError), store.database.write() as connection:
        connection.execute(tables.jobs.update().values(state="done"))
        raise ZeroDivisionError
    assert job_details(store, job_id)["state"] == "queued"


@pytest.mark.parametrize(
    "url", ["mysql://u:hunter2@h/d", "hunter2", "postgresql://u:hunter2@/d?host={}"]
)
def test_a_bad_database_url_is_explained_without_its_password(tmp_path, url):
    config = Config(data_dir=tmp_path, storage={"database_url": url.format(tmp_path)})
    with pytest.raises(DicomnodeError, match="database") as caught:
        open_store(config)
    assert "hunter2" not in str(caught.value)


def test_a_data_dir_that_is_a_file_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="data_dir"):
        open_store(Config(data_dir=tmp_path / "file"))


def test_the_manuals_queries_run(store):
    page = (Path(__file__).parents[2] / "docs/jobs.md").read_text(encoding="utf-8")
    *queries, _ = page.partition("```sql")[2].partition("```")[0].split(";")
    analysed_job(store, "pacs")
    with store.database.read() as connection:
        counts = [len(connection.execute(text(query)).all()) for query in queries]
    assert counts == [0, 1, 0, 0, 1]


def test_the_manual_names_every_table_and_only_columns_that_exist():
    page = (Path(__file__).parents[2] / "docs/jobs.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `.*", page.partition("## Files and tables")[2], re.MULTILINE)
    named = {table: columns for table, *columns in (re.findall(r"`(\w+)`", row) for row in rows)}
    assert named.keys() == tables.metadata.tables.keys()
    for table, columns in named.items():
        assert set(columns) <= set(tables.metadata.tables[table].c.keys()), table
