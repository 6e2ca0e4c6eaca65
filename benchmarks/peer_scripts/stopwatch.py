"""Times one piece of work in this process, with whichever Python a peer has.

A script hands `main` its functions. The one named by the setting `work` gets the other settings, loads what is not to
be timed, and returns the work. That returns its result as a table, or writes it to RESULT itself.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

RESULT = "out/result.parquet"


def main(*functions: Callable[..., Callable[[], "pa.Table | None"]]) -> None:
    settings = json.loads(sys.argv[1])
    name, repeats = settings.pop("work"), settings.pop("repeats", 4)
    work, seconds = {function.__name__: function for function in functions}[name](**settings), []
    for _ in range(1 + repeats):
        result = None  # The last one would add to the peak.
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    peak_kib = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    if result is not None:
        pq.write_table(result, RESULT)
    pq.write_table(pa.table({"seconds": seconds, "peak_bytes": [1024 * peak_kib] * len(seconds)}), "out/timing.parquet")
