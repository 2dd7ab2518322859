"""Gives an embedded ClickHouse as much of the HTTP interface as our clients use: embedded.py PACKAGES PORT.

Only the transport is ours. Every statement runs in the real engine, with its data in the current folder.
"""

import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

sys.path.insert(0, sys.argv[1])
from chdb.session import Session  # noqa: E402

SESSION = Session("data")
UPLOAD = Path("upload").resolve()
OF_HTTP_ONLY = ("wait_end_of_query", "session_id", "_batch_format")


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def execute(options: dict[str, str], body: bytes) -> bytes:
    output_format, database = options.pop("default_format", "TSV"), options.pop("database", "default")
    sql, structure = options.pop("query", None), options.pop("_batch_structure", None)
    SESSION.query(f"USE {database}")
    if sql is None:
        sql = body.decode()
    elif structure is None:
        UPLOAD.write_bytes(body)
        sql = re.sub(r" FORMAT \w+$", rf" FROM INFILE '{UPLOAD}'\g<0>", sql)
    else:
        # The one part of a form, as an external table.
        UPLOAD.write_bytes(body.split(b"\r\n\r\n", 1)[1].rsplit(b"\r\n--", 1)[0])
        SESSION.query(f"CREATE OR REPLACE TEMPORARY TABLE _batch ({structure})")
        SESSION.query(f"INSERT INTO _batch FROM INFILE '{UPLOAD}' FORMAT {options['_batch_format']}")
    settings = {name: literal(value) for name, value in options.items() if name not in OF_HTTP_ONLY}
    try:
        if settings:
            SESSION.query("SET " + ", ".join(f"{name} = {value}" for name, value in settings.items()))
        return bytes(SESSION.query(sql, output_format).bytes())
    finally:
        if settings:
            SESSION.query("SET " + ", ".join(f"{name} = DEFAULT" for name in settings))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            status, answer = 200, execute(dict(parse_qsl(urlsplit(self.path).query)), body)
        except UnicodeDecodeError as error:
            # The engine's message, which quotes a sketch.
            status, answer = 500, error.object
        except Exception as error:
            status, answer = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


HTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
