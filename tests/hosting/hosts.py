"""Machines on one private network, made of Linux namespaces. They share the installed programs, and no data."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Host:
    address: str
    pid: int

    @property
    def prefix(self):
        return ["nsenter", "--target", str(self.pid), "--net", "--mount"]

    @contextmanager
    def entered(self):
        """This thread is on the host's network meanwhile."""
        with Path("/proc/thread-self/ns/net").open() as before, Path(f"/proc/{self.pid}/ns/net").open() as there:
            os.setns(there)
            try:
                yield
            finally:
                os.setns(before)

    def run(self, script):
        subprocess.run([*self.prefix, "sh", "-ec", script], check=True)


@contextmanager
def network(names, private):
    """Yields each name's host. The folder `private` is another, empty one on each."""
    if subprocess.run(["unshare", "--net", "--mount", "ip", "link", "add", "type", "veth"], check=False).returncode:
        pytest.skip("this user may not make network namespaces")
    private.mkdir()
    with ExitStack() as alive:

        def start(address):
            command = ["unshare", "--net", "--mount", "sh", "-c", "echo; exec cat"]
            holder = alive.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            holder.stdout.readline()
            return Host(address, holder.pid)

        switch, hosts = start(""), {name: start(f"10.77.0.{number}") for number, name in enumerate(names, 1)}
        (listing := private.with_name("hosts")).write_text(
            "".join(
                ["127.0.0.1 localhost ", socket.gethostname(), "\n", *(f"{h.address} {n}\n" for n, h in hosts.items())]
            )
        )
        switch.run("ip link add name switch up type bridge")
        for number, host in enumerate(hosts.values()):
            switch.run(f"ip link add name port{number} master switch up type veth peer name eth0 netns {host.pid}")
            host.run(f"ip link set lo up; ip link set eth0 up; ip address add {host.address}/24 dev eth0")
            host.run(f"mount -t tmpfs own '{private}'; mount --bind '{listing}' /etc/hosts")
        yield hosts
