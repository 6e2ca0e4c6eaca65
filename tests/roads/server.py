"""A real osrm-routed on loopback, with its default limits."""

import socket
import subprocess
import time
from contextlib import contextmanager

from wayline.roads.graph import osrm_file


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def osrm_server(graph, *options):
    """Serve a graph from `build_graph`, and yield the server's URL."""
    port = free_port()
    command = [osrm_file("bin/osrm-routed"), graph, "--ip", "127.0.0.1", "--port", str(port), "--threads", "1"]
    with subprocess.Popen([*command, "--verbosity", "ERROR", *options], stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 60
            while not _listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("osrm-routed did not start")
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
