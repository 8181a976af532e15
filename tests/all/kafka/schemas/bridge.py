"""Confluent's serializers and the tests' registries. It answers each line of JSON with one.

A request names a `call` and has its arguments. An Avro value is a Python expression, and a
Protobuf value is in text format. Without a registry, values are bare.
"""

import base64
import datetime
import decimal
import io
import json
import sys
import traceback
import uuid
from collections.abc import Callable
from typing import Any

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from registry import SOURCES, Registry, compile_files

Files = list[tuple[str, str]]

REGISTRIES: dict[str, Registry] = {}
NAMES = {**vars(datetime), "Decimal": decimal.Decimal, "UUID": uuid.UUID}


class Serde:
    """One schema's values. `files` has its references by name, and itself last."""

    parse: Callable[[str], Any]
    write: Callable[[Any], bytes]
    read: Callable[[bytes], Any]

    def __init__(self, url: str | None, topic: str, files: Files, message: str) -> None:
        self.client = url and SchemaRegistryClient({"url": url})
        self.context = SerializationContext(topic, MessageField.VALUE)
        if message:
            self.protobuf(dict(files), message)
        else:
            self.avro(files)

    def avro(self, files: Files) -> None:
        """Sets it up for Avro."""
        self.parse = lambda text: eval(text, dict(NAMES))
        if not self.client:
            bare = json.loads(files[-1][1])

            def write(value: Any) -> bytes:
                fastavro.schemaless_writer(out := io.BytesIO(), bare, value)
                return out.getvalue()

            self.write = write
            self.read = lambda value: fastavro.schemaless_reader(io.BytesIO(value), bare)
            return
        references: list[Any] = []
        for name, text in files[:-1]:
            self.client.register_schema(name, Schema(text, "AVRO", references))
            references = [SchemaReference(name, name, 1)]
        writer = AvroSerializer(self.client, Schema(files[-1][1], "AVRO", references))
        reader = AvroDeserializer(self.client)
        self.write = lambda value: writer(value, self.context)
        self.read = lambda value: reader(value, self.context)

    def protobuf(self, texts: dict[str, str], message: str) -> None:
        """Sets it up for Protobuf."""
        pool = descriptor_pool.DescriptorPool()
        for file in compile_files(texts, list(texts)[-1]):
            pool.Add(file)
        for name, text in texts.items():
            SOURCES[base64.b64encode(pool.FindFileByName(name).serialized_pb).decode()] = text
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(message))
        self.parse = lambda text: text_format.Parse(text, kind())
        self.write, self.read = kind.SerializeToString, kind.FromString
        if self.client:
            writer = ProtobufSerializer(kind, self.client)
            reader = ProtobufDeserializer(kind, {}, self.client)
            self.write = lambda value: writer(value, self.context)
            self.read = lambda value: reader(value, self.context)


def start(login: str | None = None, pem: str | None = None) -> str:
    """Starts a registry, and gives its URL."""
    registry = Registry(login, pem)
    REGISTRIES[registry.url] = registry
    return registry.url


def configure(url: str, **settings: Any) -> None:
    """Changes a registry's attributes."""
    vars(REGISTRIES[url]).update(settings)


def serialize(values: list[str], **schema: Any) -> list[list[int]]:
    """The bytes of each value."""
    serde = Serde(**schema)
    return [list(serde.write(serde.parse(value))) for value in values]


def expect(values: list[list[int]], expected: list[str], **schema: Any) -> None:
    """Fails unless the bytes are read as the expected values."""
    serde = Serde(**schema)
    found, wanted = [serde.read(bytes(it)) for it in values], [serde.parse(it) for it in expected]
    if found != wanted:
        raise ValueError(f"found {found}, expected {wanted}")


def main() -> None:
    """Serves until its input ends."""
    calls: list[Callable[..., Any]] = [start, configure, serialize, expect]
    for line in sys.stdin:
        request = json.loads(line)
        call = {call.__name__: call for call in calls}[request.pop("call")]
        try:
            answer = {"Ok": call(**request)}
        except Exception:
            answer = {"Err": traceback.format_exc()}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
