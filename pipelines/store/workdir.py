"""The layout of a workdir."""

import time
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pipelines.store.files import node_cache
from pipelines.store.hold import Hold
from pipelines.store.place import Place
from pipelines.store.shelf import Shelf, require_known_format

FORMAT = 1


class RunRecord(BaseModel):
    """What the latest run of one model used, so that `gc` knows what to keep."""

    format: int = FORMAT
    recipe: str
    time: float = 0.0
    trained: bool
    needs: list[str]  # folders, relative to the workdir
    mlflow_run_id: str | None


@dataclass(frozen=True)
class Workdir:
    root: Place

    @classmethod
    def at(cls, location: str | Path) -> "Workdir":
        return cls(Place.parse(location))

    def __str__(self) -> str:
        return str(self.root)

    def stage(self, name: str) -> Shelf:
        return Shelf(self.root / "stages" / name)

    @property
    def trainings(self) -> Shelf:
        """Each generation here holds the checkpoints of one training."""
        return Shelf(self.root / "checkpoints")

    @property
    def downloads(self) -> Path:
        """Readers need real files, so beside an S3 workdir downloads stay on the driver's disk."""
        return (self.root.local or node_cache()) / "downloads"

    def hold(self, name: str) -> Hold:
        return Hold(self.root / "holds" / name)

    def hold_names(self) -> list[str]:
        return [place.name for place in (self.root / "holds").children()]

    def relative(self, place: Place) -> str:
        return place.uri.removeprefix(f"{self.root}/")

    def record(self, model: str) -> RunRecord | None:
        place = self.root / "runs" / f"{model}.json"
        try:
            record = RunRecord.model_validate_json(place.read() or b"")
        except ValidationError:
            return None
        require_known_format(record.format, FORMAT, place)
        return record

    def records(self) -> list[RunRecord]:
        names = [place.name.removesuffix(".json") for place in (self.root / "runs").children()]
        return sorted(filter(None, map(self.record, names)), key=lambda record: record.time)

    def save_record(self, model: str, record: RunRecord) -> None:
        record.time = time.time()
        (self.root / "runs" / f"{model}.json").write(record.model_dump_json(indent=1).encode())
