from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from .parameter_values import decode_value, encode_value

# Any Python value that a parameter can have. It is serialized without loss.
ParameterValue = Annotated[Any, BeforeValidator(lambda value: decode_value(value)), PlainSerializer(encode_value)]


class Value(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        # Most models go unused in any one process, and building them all would slow its start.
        defer_build=True,
        ser_json_inf_nan="strings",
        # Replies hold every field, and the generated TypeScript types say so.
        json_schema_serialization_defaults_required=True,
    )


def now() -> datetime:
    return datetime.now(UTC)
