"""An MCP server on loopback that needs a login, with its authorization server."""

import base64
import hashlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


class Protected(ThreadingHTTPServer):
    """Its one tool, `whoami`, answers with the token that it was sent."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.clients, self.codes = {}, {}  # each client's redirect URIs, and the request that each code answered
        self.access, self.refresh = {}, {}  # tokens, with their scopes
        self.registers, self.agrees, self.scope_of_calls = True, True, "read"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, url = self.server, urlsplit(self.path)
        if url.path.startswith("/.well-known/oauth-protected-resource"):
            self._send(
                200, {"resource": site.url, "authorization_servers": [site.origin], "scopes_supported": ["read"]}
            )
        elif url.path == "/.well-known/oauth-authorization-server":
            steps = ["authorization", "token", "revocation", *["registration"] * site.registers]
            about = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            self._send(200, {"issuer": site.origin, **about, **{f"{n}_endpoint": f"{site.origin}/{n}" for n in steps}})
        elif url.path == "/authorization":
            asked = dict(parse_qsl(url.query))
            assert asked["redirect_uri"] in site.clients[asked["client_id"]] and asked["resource"] == site.url
            site.codes[code := secrets.token_hex()] = asked
            answer = {"state": asked["state"]} | ({"code": code} if site.agrees else {"error": "access_denied"})
            self._send(302, location=f"{asked['redirect_uri']}?{urlencode(answer)}")
        else:
            self._send(405 if url.path == "/mcp" else 404)

    def do_POST(self):
        site, body = self.server, self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/mcp":
            return self._mcp(json.loads(body))
        if self.path == "/registration":
            site.clients[name := secrets.token_hex(8)] = json.loads(body)["redirect_uris"]
            return self._send(201, json.loads(body) | {"client_id": name, "token_endpoint_auth_method": "none"})
        form = dict(parse_qsl(body))
        if self.path == "/revocation":
            site.access.pop(form["token"], None), site.refresh.pop(form["token"], None)
            return self._send(200)
        scope = site.refresh.pop(form.get("refresh_token"), None)
        if asked := site.codes.pop(form.get("code"), None):
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode()
            scope = asked["scope"] if proof.rstrip("=") == asked["code_challenge"] else None
        if not scope:
            return self._send(400, {"error": "invalid_grant"})
        site.access[access := secrets.token_hex(20)] = site.refresh[refresh := secrets.token_hex(20)] = scope
        self._send(200, {"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600})

    def _mcp(self, asked):
        site, token = self.server, self.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in site.access:
            where = f"{site.origin}/.well-known/oauth-protected-resource/mcp"
            return self._send(401, www_authenticate=f'Bearer resource_metadata="{where}"')
        if asked["method"] == "tools/call" and site.scope_of_calls not in site.access[token].split():
            return self._send(403, www_authenticate=f'Bearer error="insufficient_scope", scope="{site.scope_of_calls}"')
        hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "protected", "version": "1"}}
        result = {
            "initialize": {"protocolVersion": "2025-06-18", **hello},
            "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": f"You sent {token}"}]},
        }.get(asked["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        self._send(200, {"jsonrpc": "2.0", "id": asked["id"], **answer}) if "id" in asked else self._send(202)

    def _send(self, status, document=None, **headers):
        body = json.dumps(document).encode() if document else b""
        self.send_response(status)
        for name, value in {"content_type": "application/json", "content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
