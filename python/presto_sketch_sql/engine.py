"""The client protocol of Presto and Trino: POST a statement, then follow `nextUri` page by page."""

import os
import time
from typing import Any
from urllib.parse import urljoin, urlsplit

from . import web, zones
from .refusal import Unfit

MAX_REDIRECTS = 5
MAX_TRIES = 10
BUSY = (429, 502, 503, 504)


class Engine:
    def __init__(
        self,
        url: str,
        name: str | None,
        user: str | None,
        ca_file: str | None,
        catalog: str | None,
        schema: str | None,
        zone: str | None = None,
    ) -> None:
        self.url, self.connection = url.rstrip("/"), web.Connection(ca_file)
        password, token = os.environ.get("PRESTO_PASSWORD"), os.environ.get("PRESTO_TOKEN")
        # A token names its user, and to claim another would be impersonation.
        user = user or (None if token else "presto-sketch")
        self.authorization = f"Bearer {token}" if token else password and web.basic_authorization(user or "", password)
        if self.authorization and urlsplit(url).scheme != "https":
            raise ValueError("a password or a token is sent only over HTTPS; give an https:// address as --presto-url")
        self.headers: dict[str, str] = {}
        self.name = name or self._name()
        # With no time zone the session has the cluster's, as that of an import does.
        headers = {"User": user, "Source": "presto-sketch", "Catalog": catalog, "Schema": schema, "Time-Zone": zone}
        # Without this Trino rounds timestamps to milliseconds.
        headers["Client-Capabilities"] = "PARAMETRIC_DATETIME"
        self.headers = {f"X-{self.name.title()}-{key}": value for key, value in headers.items() if value}

    def rows(self, sql: str) -> tuple[list[tuple[str, str]], list[list[Any]]]:
        """Each column's name and type, and the rows."""
        page = self._page("POST", f"{self.url}/v1/statement", sql)
        columns: list[dict[str, Any]] = []
        rows: list[list[Any]] = []
        while True:
            if "error" in page or page.get("stats", {}).get("state") in ("FAILED", "CANCELED"):
                cause = page.get("error", {}).get("message", "it gave no reason")
                raise web.ServerError(f"{self.name.title()} fails: {cause}")
            columns = page.get("columns") or columns
            rows += page.get("data") or []
            if not page.get("nextUri"):
                return [(column["name"], column["type"]) for column in columns], rows
            page = self._page("GET", page["nextUri"])

    def zone(self) -> str:
        try:
            return zones.known(self.rows("SELECT current_timezone()")[1][0][0])
        except Unfit as cause:
            raise ValueError(f"{cause}; give the cluster's zone another name with --time-zone") from None

    def _name(self) -> str:
        """Presto's versions start with a zero, and Trino's are whole numbers."""
        try:
            version = self._page("GET", f"{self.url}/v1/info").get("nodeVersion", {}).get("version", "")
        except web.ServerError:
            version = ""
        if not version[:1].isdigit():
            raise ValueError("cannot tell whether --presto-url is Presto or Trino; say which with --engine")
        return "presto" if version.startswith("0.") else "trino"

    def _page(self, method: str, url: str, body: str = "") -> dict[str, Any]:
        redirects = tries = 0
        while True:
            reply = self.connection.send(method, url, self._headers_for(url), body)
            if reply.status_code in (307, 308) and "Location" in reply.headers and redirects < MAX_REDIRECTS:
                url = urljoin(url, reply.headers["Location"])
                redirects += 1
            elif reply.status_code in BUSY and tries < MAX_TRIES:
                tries += 1
                time.sleep(0.1 * tries)
            elif reply.status_code == 200 and reply.content.startswith(b"{"):
                return dict(reply.json())
            else:
                raise web.ServerError(f"{web.origin(url)} answered {reply.status_code}: {reply.text.strip():.300}")

    def _headers_for(self, url: str) -> dict[str, str]:
        """A gateway may send us on to another host, which is not given the credentials."""
        if not self.authorization:
            return self.headers
        if urlsplit(url).scheme != "https":
            raise web.ServerError(f"the server sent us on to {web.origin(url)}, which is not encrypted")
        is_trusted = urlsplit(url).hostname == urlsplit(self.url).hostname
        return self.headers | ({"Authorization": self.authorization} if is_trusted else {})
