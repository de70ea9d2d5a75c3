"""Training hooks for the benchmarks."""

import json


class LogFile:
    """Writes every record to a file, and keeps the last checkpoint."""

    def __init__(self, path):
        self.path, self.checkpoint = path, None

    def progress(self, step, total_steps, tokens_per_second):
        self.record(step, {"tokens_per_second": tokens_per_second})

    def record(self, step, metrics):
        with self.path.open("a") as file:
            print(json.dumps([step, metrics]), file=file)

    def score(self, model):
        return {}

    def save(self, checkpoint):
        self.checkpoint = checkpoint

    def should_stop(self):
        return False

    def trace(self, path):
        pass
