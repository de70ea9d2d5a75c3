"""SeaweedFS as an S3 store with one bucket."""

import json
import os
import secrets

from tests.servers.network import Network
from tests.servers.prerequisites import WEED
from tests.servers.server import Server

PORT = 8333
REGION = "us-east-1"


class S3(Server):
    """`env` is for processes in the network; `client()` and `filesystem()` are for the test process."""

    bucket = "dragoman"

    def __init__(self, network: Network):
        self._network = network
        self.host = network.add_host("s3")
        self.relay = network.relay(self.host, PORT)
        self.url = f"http://{self.host.address}:{PORT}"
        self._key, self._secret = secrets.token_hex(10), secrets.token_hex(20)
        self.env = {
            "AWS_ACCESS_KEY_ID": self._key,
            "AWS_SECRET_ACCESS_KEY": self._secret,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self):
        import boto3
        from botocore.config import Config

        return boto3.client(
            "s3",
            endpoint_url=self.relay.url,
            region_name=REGION,
            aws_access_key_id=self._key,
            aws_secret_access_key=self._secret,
            config=Config(defaults_mode="standard", retries={"total_max_attempts": 1}),
        )

    def filesystem(self):
        from pyarrow.fs import S3FileSystem

        # The AWS library would otherwise ask the instance metadata service while it starts.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        return S3FileSystem(
            endpoint_override=self.relay.url, region=REGION, access_key=self._key, secret_key=self._secret
        )

    def _launch(self) -> None:
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": self._key, "secretKey": self._secret}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        (self.host.disk / "identities.json").write_text(json.dumps({"identities": [identity]}))
        (self.host.disk / "data").mkdir()
        options = {
            "dir": "/tmp/data",
            "ip": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",  # a lone master need not wait for an election
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 64,
            "volume.minFreeSpace": "100MiB",
            "s3": "true",
            "s3.config": "/tmp/identities.json",
            "s3.ip.bind": self.host.address,
            "s3.port": PORT,
            "s3.port.iceberg": 0,
        }
        self.host.start([WEED, "server", *(f"-{name}={value}" for name, value in options.items())])

    def _ready(self) -> bool:
        from botocore.exceptions import BotoCoreError, ClientError

        if not self._network.listening(self.host, PORT):
            return False
        client = self.client()
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=self.bucket)
            # The gateway answers before there is a volume to write to.
            client.put_object(Bucket=self.bucket, Key="ready", Body=bytes(4096))
            client.delete_object(Bucket=self.bucket, Key="ready")
        except (BotoCoreError, ClientError):
            return False
        return True
