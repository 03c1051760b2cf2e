"""Files that are whole or absent, and that never take the place of somebody else's."""

import contextlib
import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

#: How the name of a file starts while it is being written.
UNFINISHED = ".unfinished-"


@contextlib.contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that takes the place of ``path`` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{UNFINISHED}{uuid.uuid4().hex}{path.suffix}")
    try:
        temporary.touch()
        usual_mode = temporary.stat().st_mode
        yield temporary
        if temporary.stat().st_mode != usual_mode:  # Safetensors ignores the umask.
            temporary.chmod(usual_mode)
        if durable:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_replaceable(path: Path, content: str, is_ours: Callable[[Path], bool]) -> None:
    """Refuse a path that holds anything but an earlier output of the same kind.

    Parameters
    ----------
    path : Path
    content : str
        What the file would hold, such as "predictions".
    is_ours : callable
        Says whether coface wrote such content to a file.
    """
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_ours(path))):
        raise FileExistsError(
            f"{path} exists and holds no {content} from coface. Choose another file."
        )
