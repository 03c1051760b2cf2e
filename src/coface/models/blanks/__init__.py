"""Models that fill in blanks by least squares, with weights from a small network."""
