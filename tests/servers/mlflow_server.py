"""`mlflow server` on PostgreSQL, with artifacts passing through it to S3."""

import os

import requests

from tests.servers.host import NO_CALLS_OUT
from tests.servers.network import Network
from tests.servers.postgres import Postgres
from tests.servers.s3 import S3
from tests.servers.server import Server

PORT = 5000


class MlflowServer(Server):
    """`env` is for processes in the network; `client()` is for the test process.

    After `stop()`, `start().wait()` brings it back at the same address with the same data.
    """

    def __init__(self, network: Network, postgres: Postgres, s3: S3):
        self._postgres, self._s3 = postgres, s3
        self.host = network.add_host("mlflow")
        self.relay = network.relay(self.host, PORT)
        self.url = f"http://{self.host.address}:{PORT}"
        self.env = {"MLFLOW_TRACKING_URI": self.url}

    def client(self):
        os.environ.update(NO_CALLS_OUT)
        from mlflow import MlflowClient

        return MlflowClient(tracking_uri=self.relay.url, registry_uri=self.relay.url)

    def stop(self) -> None:
        self.host.kill_processes()
        self._started = False

    def _launch(self) -> None:
        self._postgres.start().wait()
        options = [
            f"--host={self.host.address}",
            f"--port={PORT}",
            "--workers=1",
            f"--artifacts-destination=s3://{self._s3.bucket}/mlflow",
            f"--allowed-hosts={self.host.address}:{PORT},127.0.0.1:*",
        ]
        env = {"MLFLOW_BACKEND_STORE_URI": self._postgres.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        self.host.start(["python", "-m", "mlflow", "server", *options], {**env, **self._s3.env})

    def _ready(self) -> bool:
        # Unlike /health, this reaches the database.
        url = f"{self.relay.url}/api/2.0/mlflow/experiments/get?experiment_id=0"
        return requests.get(url, timeout=60).ok
