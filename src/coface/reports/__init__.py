"""Tables, figures and the HTML report."""

from coface.reports.drawing import draw_complex
from coface.reports.grid import Grid
from coface.reports.heatmaps import save_heatmaps
from coface.reports.page import report

__all__ = ["Grid", "draw_complex", "report", "save_heatmaps"]
