"""What to predict. Each kind of target is one `Task`, and nothing else asks which it is."""

from coface.tasks.blanks import Blanks
from coface.tasks.classes import Classes
from coface.tasks.flows import Flows
from coface.tasks.labels import Labels
from coface.tasks.links import Links
from coface.tasks.task import LEVELS, PAIR_LEVELS, SET_LEVELS, Level, Loss, Metric, Task
from coface.tasks.values import Values

#: What a stored task is read as.
AnyTask = Classes | Labels | Values | Flows | Links

__all__ = [
    "LEVELS",
    "PAIR_LEVELS",
    "SET_LEVELS",
    "AnyTask",
    "Blanks",
    "Classes",
    "Flows",
    "Labels",
    "Level",
    "Links",
    "Loss",
    "Metric",
    "Task",
    "Values",
]
