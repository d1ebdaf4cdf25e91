"""The proxies and certificates that gpubuild, and the tools that it runs, use to connect to servers."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import ssl
import tempfile
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError
from gpubuild.core.redact import hide_credentials_of, with_escaped_password
from gpubuild.platforms import host

_PROXY_KEYS = ("http", "https", "all", "no")
# A Python from conda has its own OpenSSL, which does not look in these files.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----", re.ASCII)


@dataclass(frozen=True)
class Connection:
    # Proxy URLs, keyed by scheme, by scheme://host or by "all". The key "no" lists hosts that need no proxy.
    proxies: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Hosts, with or without a port, whose certificates are not checked. "*" is every host.
    trusted_hosts: tuple[str, ...] = ()
    # Files or folders of CA certificates to trust in addition to the system's.
    certificates: tuple[str, ...] = ()
    client_certificate: str | None = None
    client_key: str | None = None
    timeout: float = 30

    def proxy_for(self, url: str) -> str | None:
        parts = urlsplit(url)
        host = parts.hostname or ""
        exempt = self.proxies.get("no", "")
        if urllib.request.proxy_bypass_environment(_server(url), {"no": exempt}):  # type: ignore[attr-defined]
            return None
        for entry in exempt.split(","):
            with contextlib.suppress(ValueError):
                if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                    return None
        keys = (f"{parts.scheme}://{host}", parts.scheme, "all")
        return next((self.proxies[key] for key in keys if key in self.proxies), None)

    def verifies(self, url: str) -> bool:
        parts = urlsplit(url)
        names = {"*", parts.hostname, _server(url), f"{parts.hostname}:{parts.port or 443}"}
        return not any(host.lower() in names for host in self.trusted_hosts)

    def authorities(self) -> str:
        """Return the certificates of the trusted certificate authorities, as PEM text.

        The text has the system's certificates, Mozilla's certificates, and any that the user has configured.
        """
        import certifi

        defaults = ssl.get_default_verify_paths()
        places = [defaults.cafile, defaults.capath, *_SYSTEM_BUNDLES, certifi.where()]
        found = [certificate for place in places if place for certificate in _certificates_in(Path(place))]
        found += host.system_certificates()
        for place in self.certificates:
            if not (configured := _certificates_in(Path(place))):
                raise unusable(f"{place} does not exist, or holds no certificate in PEM form")
            found += configured
        return "\n".join(dict.fromkeys(found)) + "\n"

    def environment(self, scratch: Path) -> dict[str, str]:
        """Return the variables that make uv and rattler use these proxies and certificates."""
        handle, bundle = tempfile.mkstemp(".pem", dir=scratch)
        with open(handle, "w", encoding="ascii") as file:
            file.write(self.authorities())
        replaced = [f"{key}_proxy" for key in _PROXY_KEYS]
        env = {name: value for name, value in os.environ.items() if name.lower() not in replaced}
        for key in self.proxies.keys() & _PROXY_KEYS:
            env[f"{key}_proxy"] = env[f"{key.upper()}_PROXY"] = self.proxies[key]
        return env | dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), bundle)


def usable_url(url: str) -> str:
    """Return a user's URL in a form that every tool can parse. Its password is masked in later output."""
    hide_credentials_of(url)
    url = with_escaped_password(url)
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise UsageError(
            Code.BAD_CONFIGURATION,
            f"{url} is not a valid address",
            remedy="write it as https://USER:PASSWORD@HOST:PORT/PATH, where only the host is required",
        ) from None
    return url


def proxy_url(text: str) -> str:
    # The URL is not validated here, because a bad proxy setting must not fail a run that needs no network.
    url = text if re.match(r"\w+://", text) else f"http://{text}"
    hide_credentials_of(url)
    return with_escaped_password(url)


def proxies_of_environment() -> dict[str, str]:
    found = urllib.request.getproxies()
    return {key: found[key] if key == "no" else proxy_url(found[key]) for key in found.keys() & _PROXY_KEYS}


def unusable(evidence: str) -> UsageError:
    return UsageError(
        Code.BAD_CONFIGURATION,
        "the configured certificates or proxy cannot be used",
        evidence,
        "correct `cert`, `client-cert` or `proxy` in pip's configuration\n"
        "or correct `ssl_verify` or `proxy_servers` in conda's configuration\n"
        "or correct the environment variable that sets the certificate or proxy",
    )


def _server(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2].lower()


def _certificates_in(place: Path) -> list[str]:
    files = fs.children(place) if os.path.isdir(place) else [place]
    return [certificate for file in files for certificate in _CERTIFICATE.findall(fs.read_text(file))]
