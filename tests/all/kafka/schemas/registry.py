"""A schema registry for tests: as much of Confluent's API as its serializers use.

Like the real one, it gives a Protobuf schema as text unless `format=serialized` is asked for.
It does not check that versions are compatible.
"""

import base64
import json
import ssl
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

Json = dict[str, Any]

SOURCES: dict[str, str] = {}
"""The text of each compiled file that a serializer may register, by its base64."""


def compile_files(texts: dict[str, str], root: str) -> Any:
    """The descriptors of `root` and its imports, with that of `root` last."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        own, packages = files("grpc_tools") / "_proto", Path(protoc.__file__).parents[1]
        includes = [f"-I{path}" for path in (folder, own, packages)]
        if protoc.main(["protoc", *includes, "--include_imports", f"-o{folder}/set", root]):
            raise ValueError(f"{root} does not compile")
        return FileDescriptorSet.FromString(Path(folder, "set").read_bytes()).file


class Registry(ThreadingHTTPServer):
    """It listens on loopback from the start."""

    def __init__(self, login: str | None, pem: str | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.login = login and "Basic " + base64.b64encode(login.encode()).decode()
        self.schemas: list[Json] = []
        self.subjects: dict[str, list[int]] = {}
        self.outage: int | None = None
        """The status of every answer. With 0 it hangs up."""
        self.verbatim = False
        """Whether a Protobuf schema is given as it was registered."""
        if pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if pem else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, path: list[str], body: Json | None, serialized: bool) -> tuple[int, Json]:
        """The status and the body for a request, which is a POST if it has a body."""
        match path, body and self.normalize(body):
            case ["schemas", "ids", number], None:
                if 0 < int(number) <= len(self.schemas):
                    return 200, self.show(int(number), serialized)
                return 404, {"error_code": 40403, "message": "Schema not found"}
            case ["subjects", subject, "versions"], dict(schema):
                if schema not in self.schemas:
                    self.schemas.append(schema)
                ids, new = self.subjects.setdefault(subject, []), self.schemas.index(schema) + 1
                if new not in ids:
                    ids.append(new)
                return 200, {"id": new}
            case ["subjects", subject, *_], _ if subject not in self.subjects:
                return 404, {"error_code": 40401, "message": "Subject not found"}
            case ["subjects", subject], dict(schema):
                for version, known in enumerate(self.subjects[subject], 1):
                    if self.schemas[known - 1] == schema:
                        return 200, self.version(subject, version, serialized)
                return 404, {"error_code": 40403, "message": "Schema not found"}
            case ["subjects", subject, "versions", wanted], None:
                version = len(self.subjects[subject]) if wanted == "latest" else int(wanted)
                return 200, self.version(subject, version, serialized)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def normalize(self, body: Json) -> Json:
        """A schema as it is stored. Avro, being the default, is not named."""
        schema = {key: value for key, value in body.items() if value and value != "AVRO"}
        if not self.verbatim:
            schema["schema"] = SOURCES.get(schema["schema"], schema["schema"])
        return schema

    def version(self, subject: str, version: int, serialized: bool) -> Json:
        """One version of a subject."""
        known = self.subjects[subject][version - 1]
        return {"subject": subject, "version": version, "id": known, **self.show(known, serialized)}

    def show(self, known: int, serialized: bool) -> Json:
        """The schema with the id `known`."""
        schema = self.schemas[known - 1]
        if not serialized or schema.get("schemaType") != "PROTOBUF":
            return schema
        compiled = compile_files(self.texts("default", schema), "default")[-1]
        return {**schema, "schema": base64.b64encode(compiled.SerializeToString()).decode()}

    def texts(self, name: str, schema: Json) -> dict[str, str]:
        """The texts of a schema and all that it refers to."""
        texts = {name: schema["schema"]}
        for reference in schema.get("references", []):
            inner = self.version(reference["subject"], reference["version"], serialized=False)
            texts |= self.texts(reference["name"], inner)
        return texts


class Handler(BaseHTTPRequestHandler):
    """Answers one request."""

    server: Registry

    def do_GET(self) -> None:
        """Answers any request."""
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.server.outage is not None:
            status, body = self.server.outage, {"message": "Out of order"}
        elif self.headers["Authorization"] != self.server.login:
            status, body = 401, {"message": f"Refused {self.headers['Authorization']}"}
        else:
            path = [unquote(part) for part in url.path.split("/")[1:]]
            request = json.loads(sent) if self.command == "POST" else None
            status, body = self.server.answer(path, request, "format=serialized" in url.query)
        if status:
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def do_POST(self) -> None:
        """Answers as for a GET."""
        self.do_GET()

    def log_message(self, *_: Any) -> None:
        """Logs nothing."""
