"""The schema, and the databases that can hold it."""

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from click.testing import CliRunner

import jaxdepot_registry.app  # noqa: F401 - defines every table
from jaxdepot.cli.main import main
from jaxdepot_registry.database import metadata


def test_the_migrations_make_exactly_the_models_schema(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_migrate_can_be_repeated(fresh_env, tmp_path):
    env = {"JAXDEPOT_DATABASE_URL": None} | fresh_env()
    for _ in range(2):
        result = CliRunner().invoke(main, ["migrate", "--data", str(tmp_path)], env=env)
        assert (result.exit_code, result.stdout) == (0, "The database is up to date.\n")


def test_an_sqlite_that_is_too_old_is_named_at_the_start(monkeypatch, tmp_path):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 31, 1))
    result = CliRunner().invoke(main, ["migrate", "--data", str(tmp_path)])
    assert (result.exit_code, "needs SQLite 3.35" in result.output) == (1, True)
