"""Translation, parsing and text generation: what each gives to the stages that they all share."""

from pipelines.tasks.generation import Generation
from pipelines.tasks.parsing import Parsing
from pipelines.tasks.task import Task
from pipelines.tasks.translation import Translation

TASKS: dict[str, Task] = {"translation": Translation(), "parsing": Parsing(), "generation": Generation()}
