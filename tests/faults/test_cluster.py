"""Jobs on two nodes that share no disk, with S3 and an MLflow server. `make faults` adds the slow ones."""

import gzip
import json
import re
import time

import pytest

from pipelines.remote.shipping import pack_code
from tests.faults.client import Client
from tests.faults.victims import assert_one_run_with_each_step_once, titled, training_workers
from tests.project import ENDLESS, model_runs, stages_in, synthetic_lines, wait_for, write_lines
from tests.transformer.model_folders import TRANSLATOR
from transformer import Translator


@pytest.fixture
def client(tmp_path, network, ray_cluster, s3, mlflow_server):
    client = Client(tmp_path, network, ray_cluster, s3, mlflow_server)
    yield client
    client.close()
    for job in client.json("jobs", "list", client.address)["jobs"]:
        if job["status"] in ("PENDING", "RUNNING"):
            client.dragoman("jobs", "stop", job["job_id"], client.address)
    mlflow_server.start().wait()
    while len(ray_cluster.workers) < 2:
        ray_cluster.add_worker()


@pytest.mark.slow
def test_a_job_on_two_nodes_gives_a_model_that_loads_outside_the_cluster(client):
    command = client.submit("cluster.workers=2", "train.steps=100", "--json")
    result = command.result()
    assert stages_in("cached", result["stages"]) == []
    assert result["stages"]["train"]["metrics"]["workers"] == 2
    assert client.tracking.get_run(result["mlflow_run_id"]).data.tags["train.path"].endswith("fp32")
    assert all(
        list(node.home.glob(".cache/dragoman/files/*/train/*.arrow")) for node in client.cluster.workers
    )
    assert_one_run_with_each_step_once(client.tracking, "FINISHED", 100, client.name)

    translated = client.dragoman("translate", f"models:/{client.name}@champion", "-i", "corpus/test.en")
    kept = client.s3.filesystem().open_input_stream(
        f"{result['stages']['evaluate']['dir'].removeprefix('s3://')}/held.hyp"
    )
    assert translated.stdout == kept.read().decode(), translated.stderr
    assert client.dragoman("translate", result["model"], "-i", "corpus/test.en").stdout == translated.stdout
    assert "evaluate/held.hyp" in [
        file.path for file in client.tracking.list_artifacts(result["mlflow_run_id"], "evaluate")
    ]

    [job] = [job for job in client.json("jobs", "list", client.address)["jobs"] if job["name"] == client.name]
    assert (job["job_id"], job["status"]) == (result["job_id"], "SUCCEEDED")
    log = client.dragoman("jobs", "logs", job["job_id"], client.address).stdout
    assert f"models:/{client.name}/1" in log
    assert client.cluster.token not in log and client.s3.env["AWS_SECRET_ACCESS_KEY"] not in log
    assert (
        stages_in(
            "stale",
            client.status(f"--workdir={client.remote}", "train.steps=100", f"register.name={client.name}"),
        )
        == []
    )


def test_run_joins_a_cluster_whose_other_nodes_have_only_the_dependencies(client, mlflow_server):
    head, recipe = client.cluster.head, ["demo", "data.train.limit=500", "--until=vocab", "--json"]
    (head.disk / client.name).mkdir()
    pack_code(head.disk / client.name)
    env = {
        "RAY_ADDRESS": client.cluster.gcs_address,
        "PYTHONPATH": f"/tmp/{client.name}",
        **mlflow_server.env,
    }
    result = json.loads(
        head.run(["python", "-m", "pipelines", "run", *recipe, f"--workdir={client.remote}"], env)
    )
    assert stages_in("ran", result["stages"]) == ["fetch", "clean", "vocab"]


@pytest.mark.slow
def test_nodes_read_large_corpora_that_only_the_driver_has(client, mlflow_server):
    head, count = client.cluster.head, 110_000
    folder = head.disk / client.name
    folder.mkdir()
    pack_code(folder)
    for language in ("en", "de"):
        lines = synthetic_lines("train", language)
        write_lines(folder / f"plain.{language}", (f"{n} {lines[n % len(lines)]}" for n in range(count)))
        (folder / f"again.{language}.gz").write_bytes(
            gzip.compress((folder / f"plain.{language}").read_bytes(), 1)
        )
    train = json.dumps([f"/tmp/{client.name}/{name}" for name in ("plain.{lang}", "again.{lang}.gz")])
    recipe = ["demo", f"data.train={train}", "--until=clean", "--json", f"--workdir={client.remote}"]
    env = {
        "RAY_ADDRESS": client.cluster.gcs_address,
        "PYTHONPATH": f"/tmp/{client.name}",
        **mlflow_server.env,
    }
    metrics = json.loads(head.run(["python", "-m", "pipelines", "run", *recipe], env))["stages"]["clean"][
        "metrics"
    ]
    assert (metrics["pairs_kept"], metrics["dropped/duplicates"]) == (count, count)


def test_a_wrong_address_or_token_or_no_workdir(client):
    assert "cannot be reached" in client.submit(f"--address=http://{client.cluster.head.address}:1").refusal()
    assert "refused the token" in client.submit(env={"RAY_AUTH_TOKEN": "wrong"}).refusal()
    assert "--workdir" in client.dragoman("submit", "tiny.yaml", client.address).refusal()


@pytest.mark.slow
def test_the_doctor_refuses_a_cluster_without_the_device(client):
    assert "no node with a GPU" in client.dragoman("doctor", client.address, "--device=cuda").refusal()


@pytest.mark.slow
def test_the_doctor_checks_every_node_that_would_train(client):
    command = client.dragoman("doctor", client.address, "--json")
    report = json.loads(command.stdout)
    passed = {(check["node"].split()[0], check["name"]) for check in report["checks"] if check["ok"]}
    names = "device", "gradients", "repeatability", "recipe_auto", "out_of_memory", "two_ranks", "decoding"
    assert passed >= {(node.address, name) for node in client.cluster.workers for name in names}, report
    assert len(report["checks"]) == 2 * (len(names) + 1)  # with speed, which other work may fail
    assert command.status == (0 if report["ok"] else 2)


@pytest.mark.slow
def test_storage_that_a_node_cannot_see(client):
    assert re.search(
        r"Node \S+ \(\w+\) cannot use the workdir /tmp/runs", client.submit("--workdir=/tmp/runs").refusal()
    )


@pytest.mark.slow
def test_a_large_file_is_translated_as_a_job(client):
    lines = synthetic_lines("train", "en")[:1_200]
    write_lines(client.folder / "in", lines)
    command = "translate", TRANSLATOR, "-i", "in", "-o", "out", client.address
    assert "does not see" in client.dragoman(*command, "--workdir=runs").stderr
    assert not (client.folder / "out").exists()
    done = client.dragoman(*command, f"--workdir={client.remote}")
    assert done.status == 0, done.stderr
    assert (client.folder / "out").read_text().splitlines() == Translator.load(TRANSLATOR).translate(lines)


@pytest.mark.slow
def test_too_few_gpus_and_no_tracking_server(client):
    assert "Ray has 0 GPU(s)" in client.submit("cluster.device=cuda").refusal()
    assert "needs a tracking server" in client.submit(env={"MLFLOW_TRACKING_URI": ""}).refusal()


@pytest.mark.slow
def test_a_killed_worker_node_and_driver_leave_the_weights_of_an_unbroken_job(client):
    settings = "cluster.workers=2", "train.steps=1500"
    command = client.submit(*settings)
    client.train_on(command)
    training_workers(client.cluster.workers[1].processes())[0].kill()
    command.until(lambda: command.stderr.count("Training on") == 2)
    client.train_on(command)
    client.cluster.workers[0].kill()
    client.cluster.add_worker()
    command.until(lambda: command.stderr.count("Training on") == 3)
    client.train_on(command)
    titled(client.cluster.head.processes(), "python -m pipelines")[0].kill()
    assert command.wait().status == 137

    result = client.submit(*settings, "--json").result()
    assert result["stages"]["train"]["metrics"]["resumed_from_step"] >= 150
    assert_one_run_with_each_step_once(client.tracking, "FINISHED", 1500, client.name)
    unbroken = client.submit(*settings, "--rerun=train", "--json").result()
    assert unbroken["stages"]["train"]["metrics"]["resumed_from_step"] == 0
    assert client.weights(result) == client.weights(unbroken)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["kill", "unplug"])
def test_a_node_leaves_and_one_joins(client, loss):
    command = client.submit("cluster.workers=[1, 2]", ENDLESS)
    client.train_on(command)
    assert "Training on 2 worker(s)" in command.stderr
    node, lost = client.cluster.workers[0], time.monotonic()
    getattr(node, loss)()
    command.until(lambda: "Training on 1 worker(s)" in command.stderr)
    print(f"Training again {time.monotonic() - lost:.0f} s after the loss")
    node.kill()
    client.train_on(command)
    client.cluster.add_worker()
    command.until(lambda: command.stderr.count("Training on 2 worker(s)") == 2)
    client.train_on(command)
    client.stop(command)
    assert_one_run_with_each_step_once(client.tracking, "KILLED", client.newest_step(), client.name)


@pytest.mark.slow
def test_a_node_killed_while_it_prepares_data(client):
    command = client.submit("data.train=synthetic/train", "data.train.weight=30", "--until=encode", "--json")
    command.until(lambda: "pieces from" in command.stderr)
    node = client.cluster.workers[0]
    command.until(lambda: titled(node.processes(), "ray::MapBatches"), pause=0.01)
    node.kill()
    stages = command.result()["stages"]
    assert stages["encode"]["metrics"]["pairs_kept"] == 30 * stages["clean"]["metrics"]["pairs_kept"]


@pytest.mark.slow
def test_a_stopped_job_continues_and_outlives_a_minute_without_mlflow(client, mlflow_server):
    job = json.loads(client.submit(ENDLESS, "--no-wait", "--json").wait().stdout)["job_id"]
    wait_for(lambda: client.newest_step() >= 50, pause=0.5)
    client.dragoman("jobs", "stop", job, client.address)
    stopped_at = client.newest_step()
    assert [run.info.status for run in model_runs(client.tracking, client.name)] == ["KILLED"]

    command = client.submit(ENDLESS)
    client.train_on(command)
    assert f"from step {stopped_at} of" in command.stderr
    mlflow_server.stop()
    for _ in range(4):
        step = client.newest_step()
        time.sleep(15)
        assert client.newest_step() > step
    mlflow_server.start().wait()
    command.until(lambda: "MLflow is back" in command.stderr)
    client.stop(command)
    assert_one_run_with_each_step_once(client.tracking, "KILLED", client.newest_step(), client.name)


@pytest.mark.slow
def test_a_cluster_that_starts_empty_is_waited_for_up_to_a_limit(client):
    for node in client.cluster.workers:
        node.kill()
    wait_for(lambda: len(client.cluster.live_addresses()) == 1, pause=1)
    assert "cluster.wait=3" in client.submit("cluster.wait=3").refusal()
    command = client.submit("--until=clean", "--json")
    command.until(lambda: "Waiting up to 600 s" in command.stderr)
    client.cluster.add_worker()
    assert command.result()["stages"]["clean"]["metrics"]["pairs_read"] == 2000
