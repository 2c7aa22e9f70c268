"""The steps from one version of a `write`'s state to the next. The names here are those of that time."""

import json
import uuid

import flow


def sign_last_round(state: flow.State, spec: str, folder: str, operator: str, round: flow.Round) -> None:
    """From version 1, whose outputs bear no signature. The state vouches for the last of them instead."""
    token, published, key = uuid.uuid4().hex, state.get("published"), state.get("key") or ""
    spool = "rows:0" if ":sqlite:" in key else ""
    if spool:
        for batch in state.spool("rows"):
            state.spool(spool).append(batch)
            state.put("tally", {"rows": len(state.spool(spool))})
        state.spool("rows").clear()
    state.put("token", token)
    state.put("delivery", uuid.uuid4().hex)
    state.put("spool", spool)
    state.put("adds", bool(published and published["key"] == key and published["keep"] == "all"))
    state.delete("claimed")
    if published:
        pattern = "".join(part for part in ("{round}", "{date}") if part in published["key"])
        same = [1, spec, folder, token, operator, pattern, published["keep"] == "all", round.number]
        stamp = " ".join(map(str, published["stamp"] or ()))
        signed, before = (json.dumps([*same, uuid.uuid4().hex, stamp]) for _ in range(2))
        added = {"signed": signed, "signed_before": before, "started": round.started, "spool": spool}
        state.put("published", published | added)
