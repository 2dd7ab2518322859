"""What talking to ClickHouse and to Presto have in common. An address means what it means to `presto-sketch`."""

import base64
from urllib.parse import parse_qs, urlsplit

import requests

SECONDS_TO_CONNECT = 30


class ServerError(ValueError):
    """A server was reached, and refused."""


def address(url: str) -> str:
    """The error does not repeat the address, which might hold a password."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError("give an address that starts with http:// or https://")
    if "@" in parts.netloc or "password" in parse_qs(parts.query, keep_blank_values=True):
        raise ValueError("the address must not hold a user or a password, which other users could see")
    return url


def basic_authorization(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Connection:
    def __init__(self, ca_file: str | None) -> None:
        self.session, self.ca_file = requests.Session(), ca_file
        # Otherwise a line of ~/.netrc would replace our credentials.
        self.session.auth = lambda request: request

    def send(
        self, method: str, url: str, headers: dict[str, str], body: str = "", parameters: dict[str, str] | None = None
    ) -> requests.Response:
        """Follows no redirect, since that could take the credentials elsewhere."""
        try:
            return self.session.request(
                method,
                url,
                params=parameters,
                data=body.encode(),
                headers={name: value.encode() for name, value in headers.items()},
                allow_redirects=False,
                verify=self.ca_file or True,
                timeout=(SECONDS_TO_CONNECT, None),
            )
        except requests.RequestException as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            raise OSError(f"cannot reach {origin(url)}: {cause}") from None


def origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
