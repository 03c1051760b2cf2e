"""TopoBench model configs."""
