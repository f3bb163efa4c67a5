"""Widgets and their rendering helpers. They do not import `screens`, `views` or `forms`."""
