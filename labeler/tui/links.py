"""Finding and opening a row's links. Tables are untrusted, so only web pages, images and PDFs are opened."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import webbrowser
from pathlib import Path
from subprocess import DEVNULL
from urllib.parse import quote

from labeler.errors import LabelerError
from labeler.study.records import Question
from labeler.utils.formatting import truncate_middle

MAX_LINK_LENGTH = 2000
LAUNCH_TIMEOUT_SECONDS = 3
_LAUNCHER_TEMPLATES = ("xdg-open", "gio open -- %s", "x-www-browser")
_DESKTOP_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
_URL_PATTERN = re.compile(r"https?://[^\s/]\S*", re.IGNORECASE)
_DOI_PATTERN = re.compile(r"(?:doi: ?)?(10\.[0-9]{4,9}/\S+)", re.IGNORECASE)
# UNC paths are excluded: even checking whether \\host\share exists would contact that host.
_FILE_PATTERN = re.compile(r"(?![/\\]{2}|\w{2,}:).+\.(?:png|jpe?g|gif|webp|bmp|tiff?|pdf)", re.IGNORECASE)
_LINK_PATTERNS = (_URL_PATTERN, _DOI_PATTERN, _FILE_PATTERN)


def find_links(question: Question) -> list[str]:
    """Return the distinct cells of `question` that look like links, without any file or network access."""
    cells = [*question.written.values(), *question.other_written.values()]
    short_cells = (cell.strip() for cell in cells if cell and len(cell) <= MAX_LINK_LENGTH)
    return [
        cell
        for cell in dict.fromkeys(short_cells)
        if cell.isprintable() and any(pattern.fullmatch(cell) for pattern in _LINK_PATTERNS)
    ]


def open_link(link: str, study_directory: Path) -> None:
    """Open `link` in the browser, resolving a relative file path against `study_directory` first."""
    url = _resolve_url(link, study_directory)
    # Without a desktop, `webbrowser` would start a text browser on top of the screen.
    has_desktop = sys.platform != "linux" or any(os.environ.get(name) for name in _DESKTOP_VARIABLES)
    if not (has_desktop and _start_browser(url)):
        raise LabelerError(f"The browser failed to start; open {url} yourself.")


def _start_browser(url: str) -> bool:
    """Start a browser, and return whether it accepted `url`."""
    if commands := _get_launcher_commands(url):
        return any(_run_launcher(command) for command in commands)
    return webbrowser.open(url)


def _get_launcher_commands(url: str) -> list[list[str]]:
    """Return the installed launcher commands for `url`, or an empty list on Windows and macOS.

    `webbrowser` would run these with the terminal as their output, and would not wait for their exit status.
    """
    if sys.platform in ("win32", "darwin"):
        return []
    templates = [*os.environ.get("BROWSER", "").split(os.pathsep), *_LAUNCHER_TEMPLATES]
    commands = []
    for template in filter(None, templates):
        try:
            arguments = shlex.split(template) if "%s" in template else [template, "%s"]
        except ValueError as error:
            raise LabelerError(f"The variable BROWSER is not a valid command ({error}); fix it.") from None
        if shutil.which(arguments[0]):
            commands.append([argument.replace("%s", url) for argument in arguments])
    return commands


def _run_launcher(command: list[str]) -> bool:
    """Run `command`, and return False if it fails within `LAUNCH_TIMEOUT_SECONDS`."""
    try:
        process = subprocess.Popen(
            command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
        )
        return process.wait(LAUNCH_TIMEOUT_SECONDS) == 0
    except subprocess.TimeoutExpired:
        # On some desktops the launcher runs until the browser is closed.
        return True
    except OSError:
        return False


def _resolve_url(link: str, study_directory: Path) -> str:
    """Return the URL for `link`, which is a URL, a DOI or the path of an existing image or PDF.

    A relative path is looked up in `study_directory`, and then in the working directory.
    """
    if _URL_PATTERN.fullmatch(link):
        return quote(link, safe="%/:?#[]@!$&()*+,;=")
    if doi_match := _DOI_PATTERN.fullmatch(link):
        return f"https://doi.org/{quote(doi_match[1])}"
    for directory in (study_directory, Path()):
        path = os.path.realpath(directory / os.path.expanduser(link))
        if _FILE_PATTERN.fullmatch(path) and os.path.isfile(path):
            return Path(path).as_uri()
    raise LabelerError(f"There is no image or PDF file {truncate_middle(link, 60)}; put it beside the study.")
