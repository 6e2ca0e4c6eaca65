"""A real S3 server: SeaweedFS, with keys that it checks."""

import json
import os
import subprocess
import uuid
from urllib.parse import quote

from pyarrow import fs

from tests.homes import until
from tests.roads.server import free_port
from wayline.machine.home import cache_dir
from wayline.runtime.programs import install_prefix

KEY, SECRET = "wayline", "a/secret+with@signs"


class S3Server:
    def __init__(self, folder, host="127.0.0.1", prefix=()):
        """`prefix` is a command that the server runs under."""
        self.folder, ports = folder, set()
        while len(ports) < 8:
            ports.add(free_port())
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        self.endpoint = f"http://{host}:{min(ports)}"
        identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        folder.mkdir(exist_ok=True)
        (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
        options = dict(zip(names, sorted(ports), strict=True)) | {
            "dir": ".",
            "ip": host,
            "s3.config": "keys.json",
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "master.electionTimeout": "500ms",
            "master.heartbeatInterval": "100ms",
            "volume.max": 500,
            "volume.preStopSeconds": 0,
        }
        flags = [f"-{name}={value}" for name, value in options.items()]
        program = install_prefix("seaweedfs", "SeaweedFS", cache_dir()) / "bin" / "weed"
        self.command = [*prefix, program, "server", "-s3", *flags]

    def start(self):
        with (self.folder / "log").open("a") as log:
            env = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
            self.process = subprocess.Popen(self.command, cwd=self.folder, env=env, stdout=log, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()

    @property
    def filesystem(self):
        keys = {"access_key": KEY, "secret_key": SECRET, "region": "us-east-1"}
        return fs.S3FileSystem(
            endpoint_override=self.endpoint, allow_bucket_creation=True, background_writes=False, **keys
        )

    def bucket(self):
        """The name of a new one."""
        name = f"bucket-{uuid.uuid4().hex[:8]}"

        def is_made():
            assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
            try:
                self.filesystem.create_dir(name)
                with self.filesystem.open_output_stream(f"{name}/ready") as stream:
                    stream.write(bytes(4096))
            except OSError:
                return False
            return True

        until(is_made, "the S3 server")
        return name

    def uri(self, place, secret=SECRET):
        return f"s3://{KEY}:{quote(secret, safe='')}@{place}?endpoint_override={self.endpoint}"
