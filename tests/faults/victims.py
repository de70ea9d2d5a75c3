"""What the fault tests share: finding a process to kill, and what must hold afterwards."""

from contextlib import suppress

import psutil

from tests.project import curve_steps, model_runs


def titled(processes, title):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(title):
                found.append(process)
    return found


def training_workers(processes):
    return titled(processes, "ray::RayTrainWorker")


def assert_one_run_with_each_step_once(client, status, last_step, experiment="dragoman"):
    [run] = model_runs(client, experiment)
    assert run.info.status == status
    assert curve_steps(client, run.info.run_id) == list(range(10, last_step + 1, 10))
    assert curve_steps(client, run.info.run_id, "dev/bleu") == list(range(50, last_step + 1, 50))
