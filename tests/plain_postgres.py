"""A PostgreSQL server as somebody else would run it: with default settings, and PgBouncer in front on request."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.homes import until
from tests.roads.server import free_port
from wayline.machine.home import is_root
from wayline.runtime.programs import install_postgres
from wayline.services import processes, state

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


class PlainPostgres:
    """Every role's password is its name."""

    def __init__(self, host="127.0.0.1", prefix=(), **settings):
        """`prefix` is a command that the server runs under. WAYLINE_TEST_POSTGRES names another installation."""
        self.host, self.port, self.folder = host, free_port(), Path(tempfile.mkdtemp(prefix="wayline-postgres-"))
        self.programs = Path(os.environ.get("WAYLINE_TEST_POSTGRES") or install_postgres()) / "bin"
        self.user = []
        if is_root():  # PostgreSQL refuses root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.user = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
        (self.folder / "password").write_text("admin")
        options = ["--username=admin", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync"]
        create = [*self.user, self.programs / "initdb", "-D", "data", *options]
        subprocess.run(create, cwd=self.folder, env={"PATH": os.defpath}, capture_output=True, check=True)
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")
        settings |= {"listen_addresses": host, "port": self.port, "unix_socket_directories": ""}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self.command = [*prefix, *self.user, self.programs / "postgres", "-D", self.folder / "data", *flags]

    def url(self, role="admin", database="postgres", port=None):
        return f"postgresql://{role}:{role}@{self.host}:{port or self.port}/{database}"

    def start(self):
        (self.folder / "data/postmaster.pid").unlink(missing_ok=True)
        with (self.folder / "log").open("a") as log:
            self.process = psutil.Popen(self.command, cwd="/", env={"PATH": os.environ["PATH"]}, stderr=log)

    def kill(self):
        self.process.suspend()
        processes.kill([*self.process.children(), self.process])

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)

    @contextmanager
    def pooled(self, role, pool_size):
        """Yields PgBouncer's port. It gives out the server's connections in turn, a transaction at a time."""
        settings = f"""
            [databases]
            * = host={self.host} port={self.port}
            [pgbouncer]
            listen_addr = {self.host}
            listen_port = {(port := free_port())}
            unix_socket_dir =
            auth_type = scram-sha-256
            auth_file = users.txt
            pool_mode = transaction
            server_round_robin = 1
            default_pool_size = {pool_size}
            min_pool_size = {pool_size}"""
        (self.folder / "pgbouncer.ini").write_text("\n".join(line.strip() for line in settings.splitlines()))
        (self.folder / "users.txt").write_text(f'"{role}" "{role}"\n')
        with subprocess.Popen([*self.user, PGBOUNCER, "--quiet", "pgbouncer.ini"], cwd=self.folder) as process:
            try:
                until(lambda: state.accepts(port), "PgBouncer")
                yield port
            finally:
                process.kill()
