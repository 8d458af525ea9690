"""The protocol's messages and enums. The stub beside this file lists them.

protoc's own modules refuse any runtime that is older than they are, and register their names for
the whole process. These classes come from a pool of their own, and work with any supported runtime.
"""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from .descriptor import FILE_DESCRIPTOR_SET

_pool = descriptor_pool.DescriptorPool()
(_file,) = descriptor_pb2.FileDescriptorSet.FromString(FILE_DESCRIPTOR_SET).file
DESCRIPTOR = _pool.AddSerializedFile(_file.SerializeToString())

for _name, _message in DESCRIPTOR.message_types_by_name.items():
    globals()[_name] = message_factory.GetMessageClass(_message)
for _name, _enum in DESCRIPTOR.enum_types_by_name.items():
    globals()[_name] = EnumTypeWrapper(_enum)
    globals().update((value.name, value.number) for value in _enum.values)
