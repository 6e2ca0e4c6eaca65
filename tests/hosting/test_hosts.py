"""Master, two workers, database, lake and pipeline, each on a host of its own."""

import json
import secrets
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.homes import NO_LINEAGE_EVENTS, transit_rows, until
from tests.hosting.hosts import network
from tests.hosting.on_pipeline_host import write_buses
from tests.plain_postgres import PlainPostgres
from tests.s3_server import S3Server
from tests.shared_data import ROOT
from wayline.machine import addresses
from wayline.services import processes

NAMES = ("master", "worker-1", "worker-2", "database", "lake", "pipeline")


@pytest.mark.long
def test_hosts_that_share_no_folder_give_the_local_tables(pipeline, tmp_path):
    own = tmp_path / "own"
    with network(NAMES, own) as hosts, ExitStack() as running:
        server = running.enter_context(PlainPostgres(hosts["database"].address, hosts["database"].prefix))
        s3 = running.enter_context(S3Server(tmp_path / "s3", hosts["lake"].address, hosts["lake"].prefix[:-1]))
        env = pipeline.user_environment | NO_LINEAGE_EVENTS | {"WAYLINE_HOME": str(own / "home"), "TMPDIR": str(own)}
        env |= {addresses.SPARK: "spark://master:7077", addresses.SPARK_SECRET: secrets.token_hex(16)}
        env |= {"SPARK_WORKER_CORES": "1", "PYTHONPATH": f"{ROOT / 'tasks'}:{ROOT}"}

        def serve(name, *role):
            hosts[name].run(f"ip route add prohibit {server.host}")
            log = running.enter_context((tmp_path / f"{name}.log").open("w"))
            command = [*hosts[name].prefix, sys.executable, ROOT / "wayline", "serve", *role]
            process = psutil.Popen(command, env=env, stdout=log, stderr=log)
            running.callback(lambda: processes.kill([process, *process.children(recursive=True)]))

        serve("master", "spark-master", "--host", "master")
        until(lambda: "ALIVE" in (tmp_path / "master.log").read_text(), "the master")
        for name in NAMES[1:3]:
            serve(name, "spark-worker")
        with hosts["pipeline"].entered():
            bucket = s3.bucket()
        env |= {addresses.DATABASE: server.url(), addresses.LAKE: s3.uri(bucket)}
        command = [*hosts["pipeline"].prefix, sys.executable, "-m", "tests.hosting.on_pipeline_host", own]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False, timeout=1500)
        assert done.returncode == 0, done.stdout + done.stderr
        for name in NAMES[1:3]:
            hosts[name].run(f"grep -q 'Finished task' '{own}'/home/spark-work/*/*/stderr; test ! -e '{own}/gtfs.zip'")
    assert list(own.iterdir()) == []
    tables, assigned = json.loads(done.stdout.splitlines()[-1])
    pipeline.steps(write_buses(tmp_path))
    assert tables == transit_rows("spread")
    assert assigned == [["cut", "1"]]
