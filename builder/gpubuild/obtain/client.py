"""An HTTP client that uses the proxies and certificates of a Connection."""

from __future__ import annotations

import ssl
import threading
from collections.abc import Iterable

import httpx2
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient

from gpubuild.obtain.connection import Connection, unusable

NETWORK_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL)
ATTEMPTS = 3
# Users set a long timeout for slow mirrors, but even a slow mirror accepts a connection quickly.
_LONGEST_CONNECT_SECONDS = 20


def make_client(connection: Connection, places: Iterable[str]) -> PyPIClient:
    """Return an HTTP client that uses the connection's proxies and certificates.

    If a URL in `places` contains a password, the client uses that password for every URL on the same server.
    """
    router = _Router(connection)
    hosts = [host for host in connection.trusted_hosts if host != "*"]
    try:
        client = PyPIClient(
            # This lets unearth use plain HTTP with these hosts. The mounts replace unearth's own transport
            # for them, which would bypass the proxy.
            trusted_hosts=hosts,
            mounts={f"all://{host}": router for host in hosts},
            transport=router,
            trust_env=False,
            timeout=httpx2.Timeout(
                connection.timeout, connect=min(connection.timeout, _LONGEST_CONNECT_SECONDS)
            ),
            follow_redirects=True,
        )
    except (ValueError, httpx2.InvalidURL) as error:
        raise unusable(f"{error}\ntrusted hosts: {' '.join(hosts)}") from None
    client.auth = MultiDomainBasicAuth(prompting=False, index_urls=places)
    return client


def is_transient(error: Exception) -> bool:
    """Return whether the error is probably temporary, so that the request is worth retrying.

    A rejected request, such as HTTP 403, is not retried because it would be rejected again. A timeout is not
    retried because waiting again would be slow.
    """
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.status_code in (500, 502, 503)
    return isinstance(error, httpx2.ReadError | httpx2.WriteError | httpx2.RemoteProtocolError)


class _Router(httpx2.BaseTransport):
    """Chooses the proxy, and whether to check the certificate, for each request."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._transports: dict[tuple[str | None, bool], httpx2.HTTPTransport] = {}
        self._silent_servers: set[bytes] = set()
        self._lock = threading.Lock()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.url.netloc in self._silent_servers:
            raise httpx2.ConnectTimeout("timed out")
        route = self._connection.proxy_for(str(request.url)), self._connection.verifies(str(request.url))
        with self._lock:
            if route not in self._transports:
                self._transports[route] = self._transport(*route)
        try:
            return self._transports[route].handle_request(request)
        except httpx2.ConnectTimeout:
            self._silent_servers.add(request.url.netloc)
            raise

    def _transport(self, proxy: str | None, verified: bool) -> httpx2.HTTPTransport:
        try:
            if proxy and proxy.startswith("https:"):
                secure_proxy = httpx2.Proxy(proxy, ssl_context=self._context(verified=True))
                return httpx2.HTTPTransport(verify=self._context(verified), proxy=secure_proxy)
            return httpx2.HTTPTransport(verify=self._context(verified), proxy=proxy)
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            certificate = self._connection.client_certificate
            raise unusable(f"{error}\nproxy: {proxy}\nclient certificate: {certificate}") from None

    def _context(self, verified: bool) -> ssl.SSLContext:
        # From Python 3.13, the default context rejects many corporate CA certificates that pip accepts.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if verified:
            context.load_verify_locations(cadata=self._connection.authorities())
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self._connection.client_certificate:
            context.load_cert_chain(self._connection.client_certificate, self._connection.client_key)
        return context
