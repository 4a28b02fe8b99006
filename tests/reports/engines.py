"""Real SQL engines. Each loads an Arrow table as `t`, and gives a query's column names and rows."""

import contextlib
import glob
import importlib.util
import os
import pathlib
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from decimal import Decimal

import pytest

# PostgreSQL needs a server, and a plain `pytest` starts none.
ALL = ["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.long)]
TYPES = {"double": "float8", "float": "float4", "int64": "int8", "int32": "int4", "string": "text"}


def require(found, advice):
    if not found:
        (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)(advice)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def query(self, sql):
        cursor = self.connection.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()

    def load(self, table):
        run = self.connection.execute
        kinds = [TYPES.get(str(kind), str(kind).replace("128", "")) for kind in table.schema.types]
        columns = [f"{quoted(name)} {kind}" for name, kind in zip(table.column_names, kinds, strict=True)]
        run("DROP TABLE IF EXISTS t")
        run(f"CREATE TABLE t ({', '.join(columns)})")
        rows = [list(row.values()) for row in table.to_pylist()]
        if self.dialect == "duckdb":
            self.connection.from_arrow(table.rename_columns(list(map(str, range(len(kinds)))))).insert_into(
                "t"
            )
        elif self.dialect == "sqlite":  # which has no decimals
            rows = [[float(x) if isinstance(x, Decimal) else x for x in row] for row in rows]
            self.connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(kinds))})", rows)
        else:
            with self.connection.cursor().copy("COPY t FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)


def sqlite():
    return contextlib.closing(sqlite3.connect(":memory:"))


def duckdb():
    require(importlib.util.find_spec("duckdb"), "missing duckdb: run pip install '.[test]'")
    return importlib.import_module("duckdb").connect(config={"autoinstall_known_extensions": False})


@contextlib.contextmanager
def postgres():
    """Start a server of our own, which listens only on a socket in its private folder."""
    path = os.pathsep.join([os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")])  # Debian's place
    initdb = shutil.which("initdb", path=path)
    advice = "missing PostgreSQL or psycopg: run apt-get install postgresql and pip install '.[test]'"
    require(initdb and importlib.util.find_spec("psycopg"), advice)
    import psycopg

    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        how = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            how["user"] = "nobody"
        options = ["--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, *options, "data"], check=True, **how)
        program = pathlib.Path(initdb).resolve().with_name("postgres")
        with subprocess.Popen(
            [program, "-D", "data", "-F", "-h", "", "-k", folder, "-p", "5432"], **how
        ) as server:
            try:
                address = {"host": folder, "port": 5432, "user": "test", "dbname": "postgres"}
                deadline = time.monotonic() + 120
                while psycopg.pq.PGconn.ping(psycopg.conninfo.make_conninfo(**address).encode()):
                    assert server.poll() is None, "PostgreSQL stopped"
                    assert time.monotonic() < deadline, "PostgreSQL did not start"
                    time.sleep(0.05)
                with psycopg.connect(**address, autocommit=True) as connection:
                    yield connection
            finally:
                server.send_signal(signal.SIGINT)
