"""Make Ctrl-C stop a command even where Python cannot raise `KeyboardInterrupt`.

Once polars is imported, a read from a pipe or a wait for the compiler resumes after the signal.
"""

import os
import shutil
import signal
import socket
import sys
import time
from threading import Thread

from treeio.files import DRAFTS

_SECONDS_TO_UNWIND = 0.6


def exit_after_interrupts(count: int) -> None:
    """End the process if it is still running shortly after this many presses of Ctrl-C."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)
    Thread(target=_watch, args=(reader, count), daemon=True).start()


def _watch(signals: socket.socket, count: int) -> None:
    while count:
        count -= signals.recv(1)[0] == signal.SIGINT
    time.sleep(_SECONDS_TO_UNWIND)
    try:
        for draft in list(DRAFTS):
            draft.unlink(missing_ok=True)
            for scratch in draft.parent.glob(f"{draft.stem}-*"):
                shutil.rmtree(scratch, ignore_errors=True)
        if sys.stderr.isatty():
            os.write(sys.stderr.fileno(), b"\x1b[?25h\n")  # A progress bar hides the cursor.
    finally:
        os._exit(128 + signal.SIGINT)
