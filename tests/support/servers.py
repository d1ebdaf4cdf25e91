"""Servers on loopback: an index or a channel, a proxy, and a private certificate authority for them."""

import base64
import hashlib
import http.server
import io
import json
import select
import socket
import ssl
import tarfile
import threading
from urllib.parse import urlsplit

import trustme

LOGIN_PAGE = b"<!DOCTYPE html>\n<html><body>Please sign in</body></html>"


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self._authority = trustme.CA()
        self.file, self.client_certificate = folder / "authority.pem", folder / "client.pem"
        self._authority.cert_pem.write_to_path(self.file)
        self._authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(
            self.client_certificate
        )

    def server_context(self, *, wants_client_certificate=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert("127.0.0.1").configure_cert(context)
        if wants_client_certificate:
            self._authority.configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED
        return context


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


class _Server(http.server.ThreadingHTTPServer):
    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that distrusts the certificate hangs up, as it should."""


class _SiteHandler(_Handler):
    def do_GET(self):
        site, path = self.server, urlsplit(self.path).path
        site.requests.append(path)
        if site.password and self.headers["Authorization"] != _basic(site.password):
            return self.send_error(401)
        if path not in site.pages:
            return self.send_error(404)
        kind, body = site.pages[path]
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache" if path.endswith("/") else "max-age=3600")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
        return None

    do_HEAD = do_GET


class Site(_Server):
    """A package index at /simple, a find-links page at /links/, and a channel at /conda-forge."""

    def __init__(self, tls=None, password=None):
        self.pages, self.password = {}, password
        super().__init__(_SiteHandler, tls)
        self.index = f"{self.url}/simple"

    def put(self, path, body, kind="application/octet-stream"):
        self.pages[path] = kind, body
        return self.url + path

    def publish(self, file, *, form="html", algorithm="sha256", served=None):
        """List the file with its true hash, and serve it, or `served` in its place."""
        body, path = file.read_bytes(), f"/files/{file.name}"
        hashes = {algorithm: hashlib.new(algorithm, body).hexdigest()} if algorithm else {}
        project = file.name.partition("-")[0]
        if form == "json":
            files = [{"filename": file.name, "url": path, "hashes": hashes}]
            page = json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": files})
            self.put(f"/simple/{project}/", page.encode(), "application/vnd.pypi.simple.v1+json")
        else:
            fragment = "".join(f"#{name}={digest}" for name, digest in hashes.items())
            page = f'<!DOCTYPE html><a href="{path}{fragment}">{file.name}</a>'
            self.put("/links/" if form == "links" else f"/simple/{project}/", page.encode(), "text/html")
        return self.put(path, served or body)

    def publish_conda(self, name, *, algorithm="sha256", served=None, subdirs=("noarch",)):
        """Publish one file name in each of the `subdirs`. The package's `subdir.txt` says which it is."""
        file = f"{name}-1-0.tar.bz2"
        for subdir in ("noarch", "linux-64", "linux-aarch64"):
            record = {"name": name, "version": "1", "build": "0", "build_number": 0, "depends": []}
            record |= {"subdir": subdir, **({"noarch": "generic"} if subdir == "noarch" else {})}
            members = {"info/index.json": json.dumps(record), "info/files": "subdir.txt"}
            body = tar_of({**members, "subdir.txt": subdir}, "bz2")
            record |= {algorithm: hashlib.new(algorithm, body).hexdigest(), "size": len(body)}
            packages = {file: record} if subdir in subdirs else {}
            listing = json.dumps({"info": {"subdir": subdir}, "packages": packages})
            self.put(f"/conda-forge/{subdir}/repodata.json", listing.encode(), "application/json")
            if packages:
                self.put(f"/conda-forge/{subdir}/{file}", served or body)


class _ProxyHandler(_Handler):
    def do_CONNECT(self):
        proxy = self.server
        if proxy.password and self.headers["Proxy-Authorization"] != _basic(proxy.password):
            return self.send_error(407)
        if self.path != proxy.inner_host:
            return self.send_error(403)
        proxy.requests.append(self.path)
        with socket.create_connection(proxy.site.server_address) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while (ready := select.select(list(other), [], [], 30)[0]) and (data := ready[0].recv(1 << 16)):
                other[ready[0]].sendall(data)
        return None


class Proxy(_Server):
    """Leads to one HTTPS site only, under an address at which nothing answers without the proxy."""

    def __init__(self, site, password=None):
        self.site, self.password = site, password
        self._closed_port = socket.socket()
        self._closed_port.bind(("127.0.0.1", 0))
        self.inner_host = f"127.0.0.1:{self._closed_port.getsockname()[1]}"
        self.inner_url = f"https://{self.inner_host}"
        super().__init__(_ProxyHandler)

    def server_close(self):
        self._closed_port.close()
        super().server_close()


def tar_of(files, compression="gz"):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=f"w:{compression}") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def _basic(password):
    return "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
