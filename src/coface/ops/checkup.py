"""Check a GPU's kernels against their plain definitions, once for each machine and version."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import xxhash

from coface.locations import cache_folder
from coface.ops.source import ops_digest
from coface.ops.trials import Case, cases, outputs_and_gradients

#: No tile is as wide as this, so every mask matters.
_WIDTH = 19
#: The relative error that passes, for each precision of products.
_TOLERANCES = {"ieee": 1e-3, "tf32": 0.1}


def _agrees(case: Case, device: torch.device, tolerance: float) -> bool:
    like = torch.empty(0, dtype=torch.float32, device=device)
    ours, plain = (outputs_and_gradients(case, like, name) for name in ("triton", "plain"))
    pairs = zip(ours, plain, strict=True)
    return all((x - y).norm() <= tolerance * y.norm() + 1e-5 for x, y in pairs)


def _examine(device: torch.device) -> list[str]:
    try:
        from coface.ops.gpu import check_driver, precision

        check_driver(device)
    except Exception as error:  # Triton builds its launcher with a C compiler, which may be absent.
        return [f"Triton cannot start: {error}"]
    found = []
    # Autograd's own threads would not see the choice of backend.
    with torch.autograd.set_multithreading_enabled(False):
        for name, case in cases(_WIDTH).items():
            try:
                if not _agrees(case, device, _TOLERANCES[precision()]):
                    found.append(f"{name} differs from its definition")
            except torch.cuda.OutOfMemoryError:
                raise  # That is no fault of a kernel, and must not be remembered.
            except Exception as error:
                found.append(f"{name} fails with {error!r:.200}")
    return found


def _verdict_file(device: torch.device) -> Path:
    """Name a file by all that a verdict depends on."""
    import triton

    card = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    key = f"{card} {torch.__version__} {triton.__version__} {ops_digest()}"
    return cache_folder() / f"kernels-{xxhash.xxh3_128_hexdigest(key.encode())}.json"


def faults(device: torch.device, *, anew: bool = False) -> list[str]:
    """Return what is wrong with Triton's kernels on ``device``: as remembered, unless ``anew``."""
    file = _verdict_file(device)
    if not anew:
        with contextlib.suppress(OSError, ValueError):
            return json.loads(file.read_text("utf-8"))
    # A new thread is outside the caller's modes, such as inference and autocast.
    with ThreadPoolExecutor(1) as thread:
        found = thread.submit(_examine, device).result()
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(found), "utf-8")
    return found
