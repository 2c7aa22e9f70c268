"""What has been edited in a spec, or in the files it names, since its state was saved."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import BaseModel

from flow.options import Tuning
from flow.runtime.actors.position import runtime_owner
from flow.runtime.checkpoints import FLOW_OWNER
from flow.secrets import logger
from flow.spec.graph import Graph, Node
from flow.state.store import Store

log = logger("flow")


@dataclass(frozen=True)
class Fingerprint:
    """Only digests are stored, and secrets are left out even of those."""

    type: str
    precious: bool
    digests: dict[str, str]

    @classmethod
    def of(cls, node: Node) -> "Fingerprint":
        options = node.operator.options
        values: dict[str, object] = {
            field.alias or name: getattr(options, name)
            for name, field in type(options).model_fields.items()
            # Options at their default are left out, so that one added by a later release is no edit.
            if Tuning not in field.metadata and name in options.model_fields_set
        }
        values |= {option: [values.get(option), value] for option, value in node.plan.watched.items()}
        schemas = {port: {name: str(type) for name, type in schema.items()} for port, schema in node.schemas.items()}
        values["input"] = [sorted((e.source, e.output, e.port, e.feedback) for e in node.edges), schemas]
        digests = {option: _digest(value, node.plan.folder) for option, value in values.items()}
        return cls(node.type, node.operator.adapts_to_edits, digests)


def stored_fingerprints(store: Store) -> dict[str, Fingerprint]:
    return {name: Fingerprint(**saved) for name, saved in store.state(FLOW_OWNER).get("spec", {}).items()}


def differences(before: Fingerprint | None, now: Fingerprint) -> frozenset[str]:
    if before is None or before.type != now.type:
        return frozenset({"type"})
    return frozenset(option for option, _ in before.digests.items() ^ now.digests.items())


def apply_edits(graph: Graph, store: Store) -> dict[str, frozenset[str]]:
    """Wipe the state that edits have outdated, in the open transaction. Returns what differs in each operator."""
    before = stored_fingerprints(store)
    now = {name: Fingerprint.of(node) for name, node in graph.nodes.items()}
    edits = {name: edited for name in now if (edited := differences(before.get(name), now[name]))}
    for name, edited in edits.items():
        if "type" in edited or not now[name].precious:
            store.state(name).wipe()
        if "type" in edited:
            store.state(runtime_owner(name)).wipe()
    for name in before.keys() - now.keys():
        store.state(runtime_owner(name)).wipe()
        if before[name].precious:
            store.state(name).release_all()  # or each start would cut back a file that another may now be writing
            log.info(
                'the spec no longer has the %s "%s"; what it stored is kept until --fresh', before[name].type, name
            )
            now[name] = Fingerprint(before[name].type, True, {**before[name].digests, "input": "removed"})
        else:
            store.state(name).wipe()
    store.state(FLOW_OWNER).put("spec", {name: asdict(fingerprint) for name, fingerprint in now.items()})
    return edits | {name: edits.get(name, frozenset()) for name in store.shortened & graph.nodes.keys()}


def _digest(value: object, folder: Path) -> str:
    def plain(item: object) -> object:
        if isinstance(item, Path):
            return os.path.relpath(item, folder)
        if isinstance(item, BaseModel):
            return dict(item)
        if isinstance(item, set | frozenset):
            return sorted(item)
        return getattr(item, "__qualname__", None) or str(item)

    return hashlib.sha256(json.dumps(value, default=plain).encode()).hexdigest()[:16]
