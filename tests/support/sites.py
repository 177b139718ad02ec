"""Servers, a proxy of the user's and a resolver, all on loopback, for tests of the sandbox's network."""

import datetime
import os
import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler

from sythoria_tui.domain.hosts import is_literal
from sythoria_tui.sandbox.gateway import proxy, sockets


def isolate(monkeypatch, names):
    """Only these names resolve, and whatever address the proxy dials is 127.0.0.1. Gives the look-ups and addresses."""
    looked_up, dialled, real = [], [], socket.getaddrinfo

    def getaddrinfo(name, port, *more, **options):
        if is_literal(name):
            return real(name, port, *more, **options)
        looked_up.append(name)
        if name not in names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(sockets.family_of(each), socket.SOCK_STREAM, 6, "", (each, port)) for each in names[name].split()]

    async def connect(addresses, port, make=None):
        dialled.extend(addresses)
        return await sockets.connect(["127.0.0.1"], port, make)

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(proxy, "connect", connect)
    return looked_up, dialled


def certificate(folder, *names):
    """A server's TLS context, and the file of the authority that signed for it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now, pem = (
        ec.generate_private_key(ec.SECP256R1()),
        datetime.datetime.now(datetime.UTC),
        serialization.Encoding.PEM,
    )
    day, issuer = datetime.timedelta(1), x509.Name.from_rfc4514_string("CN=Test authority")

    def signed(subject, *extensions):
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(key, hashes.SHA256()).public_bytes(pem)

    own_id, usage = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.KeyUsage(*[False] * 5, True, *[False] * 3),
    )
    (folder / "authority.crt").write_bytes(signed(issuer, x509.BasicConstraints(True, None), own_id, usage))
    leaf = signed(
        x509.Name.from_rfc4514_string(f"CN={names[0]}"),
        x509.SubjectAlternativeName(map(x509.DNSName, names)),
        x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own_id),
    )
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.crt").write_bytes(private + leaf)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.crt")
    return context, folder / "authority.crt"


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass


class _Site(SimpleHTTPRequestHandler):
    """Serves a folder, and echoes a POST. As a proxy it answers by itself, and every tunnel leads to loopback."""

    protocol_version = "HTTP/1.1"

    def parse_request(self):
        if parsed := super().parse_request():
            self.server.asked.append((self.command, self.path, dict(self.headers)))
        return parsed

    def translate_path(self, path):
        return super().translate_path("/" + path.split("/", 3)[3] if "://" in path else path)

    def copyfile(self, source, _):
        self.connection.sendfile(source)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while "transfer-encoding" in self.headers and (
            chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]
        ):
            body += chunk
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    def do_CONNECT(self):
        self.close_connection = True
        _tunnel(self.connection, int(self.path.rpartition(":")[2]), b"HTTP/1.1 200 OK\r\n\r\n")

    def log_message(self, *_):
        pass


class _Socks(StreamRequestHandler):
    def handle(self):
        read, write = self.rfile.read, self.wfile.write
        read(read(2)[1])
        write(b"\5\2")
        login = read(read(2)[1]), read(read(1)[0])
        write(b"\1\0")
        name, port = read(read(5)[4]).decode(), int.from_bytes(read(2))
        self.server.asked.append((name, login))
        _tunnel(self.connection, port, b"\5\0\0\1" + bytes(6))


def _tunnel(client, port, greeting):
    with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
        client.sendall(greeting)
        while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 16):
            (server if ready is client else client).sendall(data)


@contextmanager
def site(folder=None, tls=None):
    """With no folder, a SOCKS proxy. `asked` lists the requests."""
    with _Server(("127.0.0.1", 0), partial(_Site, directory=folder) if folder else _Socks) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.asked, server.port = [], server.server_port
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def free_port():
    """Below the ports that the system hands out, so that no other test's server or client takes it meanwhile."""
    for port in range(20_000 + os.getpid() % 1000 * 10, 32_768):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free.")
