"""Gives ClickHouse 26.3, which cannot listen when embedded, as much HTTP as our clients use: front.py PACKAGES PORT.

Only the transport is ours. Every statement runs in the real engine, with its data and config.d/local.xml in the
current folder.
"""

import importlib
import re
import sys
import tempfile
import types
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

# Only the engine is loaded, since the Python code around it needs pandas and pyarrow in some releases.
sys.modules["chdb"] = types.ModuleType("chdb")
sys.modules["chdb"].__path__ = [f"{sys.argv[1]}/chdb"]
ENGINE = importlib.import_module("chdb._chdb")
ADDRESS = f"{Path('data').resolve()}?config-file={Path('config.d/local.xml').resolve()}"
# The engine stops when its last connection closes.
KEEPER = ENGINE.connect(ADDRESS)
OF_HTTP_ONLY = ("wait_end_of_query", "session_id", "session_check", "session_timeout")
RUNNING: dict[str, object] = {}


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def execute(session: Any, upload: Path, options: dict[str, str], body: bytes) -> bytes:
    output_format, database = options.pop("default_format", "TSV"), options.pop("database", "default")
    session.query(f"USE {database}")
    sql = options.pop("query", None)
    if sql is None and (statement := re.match(rb"INSERT [^\n]* FORMAT \w+\n", body)):
        sql, body = statement[0].decode().strip(), body[statement.end() :]
    if sql is None:
        sql = body.decode()
    elif structure := options.pop("_sent_structure", None):
        # A form of one file.
        upload.write_bytes(body.split(b"\r\n\r\n", 1)[1].rsplit(b"\r\n--", 1)[0])
        sql = sql.replace("FROM _sent", f"FROM file('{upload}', {options.pop('_sent_format')}, {literal(structure)})")
    else:
        upload.write_bytes(body)
        # FROM INFILE cannot write a MATERIALIZED column.
        is_hidden = sql.endswith("_load) FORMAT ArrowStream")
        rest = rf" SELECT * FROM file('{upload}', \1)" if is_hidden else rf" FROM INFILE '{upload}' FORMAT \1"
        sql = re.sub(r" FORMAT (\w+)$", rest, sql)
    # Embedded, it never runs the task that this waits for.
    sql = re.sub(r"^(DROP .*) SYNC$", r"\1", sql.strip())
    settings = [f"{name} = {literal(value)}" for name, value in options.items() if name not in OF_HTTP_ONLY]
    if settings:
        session.query("SET " + ", ".join(settings))
    return bytes(session.query(sql, output_format).bytes())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        session = ENGINE.connect(ADDRESS)
        query_id = self.headers["X-ClickHouse-Query-Id"] or str(id(self))
        try:
            # A connection takes no query id, so this does what a server does with one.
            if RUNNING.setdefault(query_id, self) is not self:
                raise RuntimeError("Code: 216. DB::Exception: A query with this id is already running")
            with tempfile.NamedTemporaryFile(dir=".") as upload:
                options = dict(parse_qsl(urlsplit(self.path).query))
                status, answer = 200, execute(session, Path(upload.name), options, body)
        except UnicodeDecodeError as error:
            # The engine's message, which quotes a sketch.
            status, answer = 500, error.object
        except Exception as error:
            status, answer = 500, str(error).encode()
        if RUNNING.get(query_id) is self:
            del RUNNING[query_id]
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)
        session.close()


ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
