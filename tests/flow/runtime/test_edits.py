import pytest

from flow import FlowError
from flow.memory import Feed
from tests.flow.runtime.parts import Apply, Ticks, Total, numbers, stop_at_rest


async def interrupt(rig):
    """Leave the round open, with some rows taken by "total"."""
    async with rig.running() as run:
        await run.control.until(lambda: run.actors["total"].meter.totals.rows_in)
        run.stop(drain=False)
    assert run.outcome == "stopped"


@pytest.fixture
def rig(rig):
    rig.settings["capacity"] = "1B"
    rig.add("source", Feed, rounds=[numbers(100)], batch_rows=2)
    rig.add("middle", Apply, input="source")
    rig.add("total", Total, input="middle")
    return rig


async def test_an_edited_operator_has_the_round_redone_and_counted_once(rig, caplog):
    caplog.set_level("INFO")
    rounds = rig.collect("total")
    await interrupt(rig)
    rig.add("middle", Apply, input="source", function=lambda batch: batch * 2)
    run = await rig.run()
    assert rounds == {1: [9900]}
    assert run.status()["operators"]["total"]["rows_in"] == 100
    assert '"middle" has another function' in caplog.text


async def test_an_added_operator_gets_the_whole_round(rig):
    await interrupt(rig)
    rounds = rig.collect("middle")
    await rig.run()
    assert rounds == {1: list(range(100))}


async def test_new_settings_and_a_removed_operator_redo_nothing(rig, caplog):
    caplog.set_level("INFO")
    rounds = rig.collect("total")
    rig.add("spare", Apply, input="source")
    await interrupt(rig)
    del rig.spec.operators["spare"]
    rig.settings.update(capacity="1MB", checkpoint="1h")
    await rig.run()
    assert rounds == {1: [4950]}
    assert "worked out again" not in caplog.text


async def test_an_operator_added_to_a_resting_daemon_is_fed_at_once_from_what_is_stored(rig):
    rig.spec.operators.clear()
    rig.add("ticks", Ticks, every=3600, rounds=2)
    await stop_at_rest(rig)
    rounds = rig.collect("ticks")
    await stop_at_rest(rig)
    assert rounds == {2: [0]}


async def test_an_edit_that_a_window_cannot_honour_names_the_option_and_harms_nothing(rig):
    rig.add("cut", "window", input="middle", rows=1000)
    rig.add("total", Total, input="cut")
    rounds = rig.collect("total")
    await interrupt(rig)
    rig.add("middle", Apply, input="source", version=2)
    with pytest.raises(FlowError, match=r'"middle" has another version, but "cut" .* undo the edit'):
        await rig.run()
    rig.add("middle", Apply, input="source")
    await rig.run()
    assert rounds == {1: [4950]}
