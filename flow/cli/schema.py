import json


def schema() -> None:
    """Print the JSON Schema of a spec, for an editor."""
    from flow.reference.schema import spec_schema

    print(json.dumps(spec_schema(), indent=1, ensure_ascii=False))
