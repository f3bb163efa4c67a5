"""The location of the database migrations and the example tables."""

from pathlib import Path


def get_resource_directory(name: str) -> Path:
    """Return the `db` or `data` directory: within the package in a wheel, beside it in a checkout."""
    package_directory = Path(__file__).parents[1]
    bundled_directory = package_directory / f"_{name}"
    return bundled_directory if bundled_directory.is_dir() else package_directory.parent / name
