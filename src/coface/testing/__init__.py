"""One-line checks for a backbone that is called as ``backbone(features, complex)``."""

from coface.testing.symmetries import check_batch_isolation, check_orientation, check_relabelling

__all__ = ["check_batch_isolation", "check_orientation", "check_relabelling"]
