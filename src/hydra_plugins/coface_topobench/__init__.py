"""Offer coface's models to TopoBench. Hydra imports this in every program, so it stays light."""

from typing import Any

from hydra.plugins.search_path_plugin import SearchPathPlugin


class CofaceConfigs(SearchPathPlugin):
    """Add the ``model/<domain>/coface_*.yaml`` configs to Hydra's search path."""

    def manipulate_search_path(self, search_path: Any) -> None:
        """Append this package's configs."""
        search_path.append(provider="coface", path=f"pkg://{__name__}.configs")
