"""Runs a node as the process's whole life."""

import gc
import signal
import sys
import time
from queue import SimpleQueue

from dicomnode.node.logs import log, log_to_stderr
from dicomnode.node.supervisor import Node


def serve_until_signalled(node: Node) -> None:
    log_to_stderr(node.config.log_format)
    signals: SimpleQueue[int] = SimpleQueue()  # the one queue that is safe in a signal handler
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.put(received))
    with node:
        gc.freeze()  # pynetdicom forces full collections; they need not walk the libraries
        log("ready", f"Ready as {', '.join(node.roles)}")
        if sys.platform == "win32":  # where a wait without a timeout is deaf to Ctrl-C
            while signals.empty():
                time.sleep(0.2)
        log("stopping", f"Stopping on {signal.Signals(signals.get()).name}")
    log("stopped", "Stopped")
