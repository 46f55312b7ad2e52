"""What an entry or an upstream has besides tools still works behind the gate: transport, certificates and MCP Apps."""

import datetime
import ipaddress
import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from mcp import MCPError
from mcp.client.extension import advertise

from memory_bank.config_edits.steps import EditRecord
from memory_bank.errors import MemoryBankError
from memory_bank.install import mcp_entries
from support.machine import write
from support.mcp import GENERATIONS, talk, text_of
from support.systems import skip_on_windows

APPS = "io.modelcontextprotocol/ui"
SERVER = """
import sys
from mcp.server import MCPServer
from mcp.server.apps import Apps, client_supports_apps
from mcp.server.mcpserver import Context

apps = Apps()

@apps.tool(resource_uri="ui://clock/app.html")
def clock(ctx: Context) -> str:
    return "with an app" if client_supports_apps(ctx) else "as text"

apps.add_html_resource("ui://clock/app.html", "<p>Noon</p>")
server = MCPServer("clock", extensions=[apps])
if len(sys.argv) == 1:
    server.run()
else:
    import socket, uvicorn
    config = uvicorn.Config(server.sse_app(sse_path="/events"), ssl_certfile=sys.argv[2], log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
"""


@pytest.mark.parametrize("mode", GENERATIONS)
def test_mcp_apps_pass_through_and_other_extensions_do_not(machine, project, mode):
    async def conversation(client):
        [tool] = (await client.list_tools()).tools
        [page] = (await client.read_resource(tool.meta["ui"]["resourceUri"])).contents
        assert (page.text, page.mime_type) == ("<p>Noon</p>", "text/html;profile=mcp-app")
        assert text_of(await client.call_tool("clock")) == "with an app"
        assert list(client.server_capabilities.extensions) == [APPS]

    offered = [advertise(APPS, {"mimeTypes": ["text/html;profile=mcp-app"]}), advertise("com.example/other")]
    arguments = ["gate", "--name", "clock", "--", sys.executable, write(machine.root / "clock.py", SERVER)]
    talk(machine, arguments, conversation, cwd=project.path, mode=mode, extensions=offered)


def self_signed():
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=clock")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem).decode(), secret.decode()


@contextmanager
def sse_over_tls(machine, pem):
    skip_on_windows("inherited sockets")
    script, keys = write(machine.root / "clock.py", SERVER), write(machine.root / "keys.pem", pem)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, script, str(listener.fileno()), keys]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                yield f"https://127.0.0.1:{listener.getsockname()[1]}/events"
            finally:
                server.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="the server inherits its socket")
def test_a_wrapped_entry_reaches_an_sse_server_with_a_private_certificate(machine, project):
    async def ask(client):
        try:
            return text_of(await client.call_tool("clock"))
        except MCPError as error:
            return error.message

    certificate, key = self_signed()
    with sse_over_tls(machine, certificate + key) as url:
        entry = {"url": url, "transport": "sse", "tls": {"caBundle": "certs/ca.pem"}}
        path = project.write(".cursor/mcp.json", json.dumps({"mcpServers": {"clock": entry}}))
        before = path.read_text()
        assert "ca.pem cannot be read" in project.mb("gate", "wrap", "clock", code=1).stderr
        project.write("certs/ca.pem", certificate)
        project.mb("gate", "wrap", "clock")
        arguments = json.loads(path.read_text())["mcpServers"]["clock"]["args"]
        assert talk(machine, arguments, ask, cwd=project.path) == "as text"
        assert "CERTIFICATE_VERIFY_FAILED" in talk(machine, arguments[:-2], ask, cwd=project.path)
    project.mb("gate", "unwrap", "clock")
    assert path.read_text() == before


def wrapped(machine, entry):
    step = mcp_entries.gate_step("far", "mcp.json", [str(machine.bundle / "scripts/mb")])
    return step, step.put_in("mcp.json", json.dumps({"mcpServers": {"far": entry}})).text


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({"transport": "sse"}, ["--transport", "sse"]),
        ({"transport": "SSE", "type": "remote"}, ["--transport", "sse"]),
        ({"transport": {"type": "streamable-http"}}, ["--transport", "http"]),
        ({"type": "streamableHttp", "env": {"A": "1"}}, ["--transport", "http"]),
        ({"tls": {"caBundle": "${userHome}/ca.pem"}}, ["--ca-bundle", "${userHome}/ca.pem"]),
        ({"tls": {}}, []),
    ],
)
def test_an_entry_comes_back_as_it_was_spelt_without_the_ledger(machine, settings, flags):
    entry = {"url": "https://a.invalid/mcp"} | settings
    step, text = wrapped(machine, entry)
    behind = json.loads(text)["mcpServers"]["far"]
    assert behind["args"][5:] == flags and behind.keys() <= {"command", "args", "env"}
    assert json.loads(step.take_out("mcp.json", text, EditRecord()))["mcpServers"]["far"] == entry


def test_a_tls_setting_that_the_gate_would_drop_is_refused(machine):
    with pytest.raises(MemoryBankError, match=r"tls\.clientCert"):
        wrapped(machine, {"url": "https://a.invalid/mcp", "tls": {"caBundle": "a.pem", "clientCert": "b.pem"}})
