"""coface's liftings inside PyG. The TopoBench plugin is ``hydra_plugins.coface_topobench``."""

from coface.interop.pyg import ComplexData, Lift, to_complex

__all__ = ["ComplexData", "Lift", "to_complex"]
