"""A real PostgreSQL on loopback, with the tables that Salt's pgjsonb needs."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg2

import harness

TABLES = """
create table jids (jid text primary key, load jsonb not null);
create table salt_returns (fun text, jid text, return jsonb, id text, success text, full_ret jsonb,
                           alter_time timestamptz default now());
create table salt_events (tag text, data jsonb, master_id text, alter_time timestamptz default now());
"""


def program(name):
    places = [*sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True), os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join(places))
    assert found, f"{name} is missing: install PostgreSQL's server (on Debian, the package postgresql)"
    return found


class Postgres:
    def __init__(self):
        self.root, (self.port,) = tempfile.mkdtemp(prefix="postgres"), harness.free_ports(1)
        self.how = {"cwd": self.root, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            self.how["user"] = "nobody"
            shutil.chown(self.root, "nobody")
        options = {"host": "127.0.0.1", "port": self.port, "user": "salt", "db": "postgres"}
        self.settings = {f"returner.pgjsonb.{name}": value for name, value in options.items()}
        init = [
            program("initdb"),
            "--no-sync",
            "-A",
            "trust",
            "-U",
            "salt",
            "-E",
            "UTF8",
            "--no-locale",
            "data",
        ]
        subprocess.run(init, check=True, **self.how)

    def start(self):
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self.process = subprocess.Popen(command, **self.how)

        def answers():
            with contextlib.suppress(psycopg2.OperationalError):
                return self.query("select 1")

        harness.until(answers, "PostgreSQL")
        return self

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    def query(self, sql):
        connection = psycopg2.connect(host="127.0.0.1", port=self.port, user="salt", dbname="postgres")
        with contextlib.closing(connection), connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else None


@contextlib.contextmanager
def running():
    server = Postgres().start()
    try:
        server.query(TABLES)
        yield server
    finally:
        server.stop()
        shutil.rmtree(server.root)
