"""Sends a file to the browser while it is being written."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, BinaryIO
from urllib.parse import quote

from fastapi.responses import StreamingResponse

from wayline.database.formats import Format

CHUNK_BYTES = 1 << 16
MEDIA_TYPES = {
    Format.CSV: "text/csv; charset=utf-8",
    Format.XLSX: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    Format.GPKG: "application/geopackage+sqlite3",
    Format.OMX: "application/x-hdf5",
}


def as_attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


class Download(StreamingResponse):
    """`write` runs in a thread, and waits whenever the browser does. It gives the file's name before it writes.

    An error before the first bytes is raised here, and so becomes a page. A later one breaks the connection off, so
    that no browser keeps half a file as whole.
    """

    def __init__(self, write: Callable[[BinaryIO, Callable[[str], None]], None], form: Format) -> None:
        names, self._ended = list[str](), Future[None]()
        self._pipe, stream = (os.fdopen(end, mode) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True))

        def run() -> None:
            try:
                with stream:
                    write(stream, names.append)  # type: ignore[arg-type]
                self._ended.set_result(None)
            except BaseException as error:
                self._ended.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        first = self._pipe.read(CHUNK_BYTES)
        if len(first) < CHUNK_BYTES and (error := self._ended.exception()):
            self._pipe.close()
            raise error
        super().__init__(self._chunks(first), headers=as_attachment(f"{names[0]}.{form}"), media_type=MEDIA_TYPES[form])

    def _chunks(self, chunk: bytes) -> Iterator[bytes]:
        while chunk:
            yield chunk
            chunk = self._pipe.read(CHUNK_BYTES)
        self._ended.result()

    async def __call__(self, *arguments: Any, **more: Any) -> None:
        """Closing the pipe ends the writer, and its transaction, when the browser has left."""
        try:
            await super().__call__(*arguments, **more)
        finally:
            self._pipe.close()
