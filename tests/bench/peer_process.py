"""Calling a function of `peer_adapters` in a peer's own virtual environment, which `make peers` creates.

One subprocess for each peer serves all the calls. Requests and replies are pickled through its standard
streams, so they may hold only built-in types and NumPy arrays.
"""

import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENTS_DIRECTORY = REPOSITORY_ROOT / ".peers"
SINGLE_THREAD_VARIABLES = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@cache
def check_installed(peer):
    """Return whether `peer` has its environment. If not, print how to create it."""
    is_installed = (ENVIRONMENTS_DIRECTORY / peer / "installed").exists()
    if not is_installed:
        print(f"Skipping {peer}; install it with `make peers PEERS={peer}`.")
    return is_installed


def call_peer(peer, function, *arguments, callback=None):
    """Return `function(*arguments)`. A `callback` is passed as a last argument, and runs in this process."""
    process = _start_process(peer)
    _send_message(process.stdin, (function, arguments, callback is not None))
    while True:
        try:
            is_result, value = pickle.load(process.stdout)
        except EOFError:
            raise SystemExit(f"The process of {peer} failed; see its traceback above.") from None
        if is_result:
            return value
        _send_message(process.stdin, callback(value))


@cache
def _start_process(peer):
    """Return the subprocess for `peer`. It exits when its standard input closes or this process exits."""
    # ASReview writes a cache into the working directory.
    directory = ENVIRONMENTS_DIRECTORY / peer
    return subprocess.Popen(
        [directory / "bin" / "python", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=directory,
        env=os.environ | SINGLE_THREAD_VARIABLES | {"PYTHONPATH": str(REPOSITORY_ROOT)},
    )


def _send_message(stream, message):
    """Pickle `message` to `stream`, and flush it."""
    pickle.dump(message, stream)
    stream.flush()


def _serve_calls():
    """Execute the calls that arrive on standard input, until it closes."""
    # This makes any import of labeler fail.
    sys.modules["labeler"] = None
    requests = sys.stdin.buffer
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # What a peer prints must not corrupt the replies.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def call_parent(argument):
        """Return the result of the parent process's callback for `argument`."""
        _send_message(replies, (False, argument))
        return pickle.load(requests)

    while requests.peek():
        function, arguments, has_callback = pickle.load(requests)
        result = function(*arguments, call_parent) if has_callback else function(*arguments)
        _send_message(replies, (True, result))


if __name__ == "__main__":
    _serve_calls()
