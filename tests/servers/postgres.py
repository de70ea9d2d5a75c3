"""Debian's PostgreSQL with one empty database."""

import secrets

from tests.servers.network import Network
from tests.servers.prerequisites import postgres_programs
from tests.servers.server import Server

# PostgreSQL refuses to run as root.
UNPRIVILEGED = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


class Postgres(Server):
    def __init__(self, network: Network):
        self.host = network.add_host("postgres")
        self._password = secrets.token_hex(16)
        self.uri = f"postgresql+psycopg://mlflow:{self._password}@{self.host.address}/postgres"

    def _launch(self) -> None:
        programs = postgres_programs()
        password_file = self.host.disk / "password"
        password_file.write_text(self._password)
        password_file.chmod(0o644)
        login = ["--username=mlflow", "--pwfile=password", "--auth=scram-sha-256"]
        self.host.run([*UNPRIVILEGED, programs / "initdb", "--pgdata=data", "--no-sync", *login])
        with (self.host.disk / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")
        listen = ["-h", self.host.address, "-k", "/tmp"]
        self.host.start([*UNPRIVILEGED, programs / "postgres", "-D", "data", "--fsync=off", *listen])

    def _ready(self) -> bool:
        return "ready to accept connections" in self.host.log()
