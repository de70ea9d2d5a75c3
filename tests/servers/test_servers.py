"""The fault tests prove nothing unless the hosts are as separate, and as mortal, as they claim."""

import os
import subprocess
import sys

import psutil
import pytest

from tests.servers import Network


def test_hosts_share_no_disk_and_cannot_import_the_checkout(network, tmp_path):
    (tmp_path / "corpus").touch()
    first, second = network.add_host("first"), network.add_host("second")
    places = ["/tmp/mark", "/tmp/home/mark", "/var/tmp/mark", "/dev/shm/mark"]

    first.run(["touch", *places])

    for path in (*places, tmp_path / "corpus"):
        second.run(["test", "!", "-e", path])
    second.run(["test", "!", "-w", "/usr", "-a", "!", "-w", sys.prefix])
    with pytest.raises(RuntimeError, match="No module named 'cluster'"):
        second.run(["python", "-c", "import cluster"])


def test_a_shared_folder_is_shared(network, tmp_path):
    network.add_host("mounted", shared=[tmp_path]).run(["touch", tmp_path / "mark"])
    assert (tmp_path / "mark").exists()


def test_no_route_leads_out(network):
    on_host = network.add_host("any").run(["ip", "route"])
    on_client = subprocess.check_output(network.command(["ip", "route"]), text=True)
    for routes in (on_host, on_client):
        assert [route.split()[0] for route in routes.splitlines()] == ["198.51.100.0/24"]


@pytest.mark.usefixtures("network")
def test_closing_a_network_ends_orphans_and_deletes_disks():
    orphan = ["setsid", "--fork", "sh", "-c", "exec sleep 600 >/dev/null 2>&1"]
    with Network() as network:
        host = network.add_host("any")
        host.run(orphan)
        [on_host] = host.processes()
        client = subprocess.Popen(
            network.command(["sh", "-c", "echo; exec sleep 600"]), stdout=subprocess.PIPE
        )
        client.stdout.readline()

    client.communicate()
    assert client.returncode == -9
    assert not psutil.pid_exists(on_host.pid)
    assert not host.disk.exists()


def test_s3_serves_pyarrow_and_boto3_and_wants_its_keys(network, s3):
    content = os.urandom(12 << 20)  # more than one part of an upload
    with s3.filesystem().open_output_stream(f"{s3.bucket}/probe/object") as stream:
        stream.write(content)
    assert s3.client().get_object(Bucket=s3.bucket, Key="probe/object")["Body"].read() == content

    size = f"from pyarrow import fs; f, p = fs.FileSystem.from_uri('s3://{s3.bucket}/probe/object'); "
    command = network.command([sys.executable, "-c", size + "print(f.get_file_info(p).size)"])
    assert int(subprocess.check_output(command, env={**os.environ, **s3.env})) == len(content)
    wrong_key = {**os.environ, **s3.env, "AWS_SECRET_ACCESS_KEY": "wrong"}
    assert b"ACCESS_DENIED" in subprocess.run(command, env=wrong_key, capture_output=True).stderr


@pytest.mark.slow
def test_mlflow_keeps_runs_and_artifacts_across_a_restart(network, mlflow_server, s3, tmp_path):
    client = mlflow_server.client()
    run_id = client.create_run("0").info.run_id
    client.log_metric(run_id, "loss", 1.5)
    client.log_text(run_id, "hello", "note.txt")

    mlflow_server.stop()
    assert not network.listening(mlflow_server.host, int(mlflow_server.url.rpartition(":")[2]))
    mlflow_server.start().wait()

    assert client.get_run(run_id).data.metrics == {"loss": 1.5}
    client.download_artifacts(run_id, "note.txt", str(tmp_path))
    stored = s3.client().get_object(Bucket=s3.bucket, Key=f"mlflow/0/{run_id}/artifacts/note.txt")
    assert stored["Body"].read() == (tmp_path / "note.txt").read_bytes() == b"hello"


@pytest.mark.slow
@pytest.mark.parametrize("unplugged", [False, True])
def test_the_head_notices_a_node_join_and_die(ray_cluster, unplugged):
    node = ray_cluster.add_worker()
    processes = node.processes()
    assert "raylet" in [process.name() for process in processes]

    if unplugged:
        node.unplug()
    node.kill()

    assert not any(process.is_running() for process in processes)
    ray_cluster.head.wait_until(lambda: node.address not in ray_cluster.live_addresses())
    assert ray_cluster.live_addresses() == {host.address for host in (ray_cluster.head, *ray_cluster.workers)}
