import random

import polars as pl
from polars.testing import assert_frame_equal

from flow import Withheld, run_operator
from operators.dice.operator import Dice
from tests.operators.dice.corpus import assert_exact, topical
from tests.processes import wait_for

SMALL = {"min_support": 5, "top": 20, "pool": 1000, "laps": 1, "window": 100}

SPEC = """
    [flow]
    dashboard = false
    checkpoint = "50ms"
    workers = 1
    [operators.pages]
    type = "read"
    path = "pages.parquet"
    [operators.words]
    type = "dice"
    input = "pages"
    window = 400
    pool = 3000
    laps = 10
    [operators.save]
    type = "write"
    input = "words"
    path = "sets.parquet"
    [operators.log]
    type = "write"
    input = "words.updates"
    path = "updates.jsonl"
"""


def test_kills_and_an_export(flows):
    pages = topical(900)
    pages.write_parquet(flows.folder / "pages.parquet")
    flows.write(SPEC)
    flows.run("run", "spec.toml")
    unbroken, updates = pl.read_parquet(flows.folder / "sets.parquet"), flows.folder / "updates.jsonl"
    size = updates.stat().st_size
    assert_exact(unbroken, pages)

    for path in (updates, flows.folder / "sets.parquet"):
        path.unlink()
    flows.write(SPEC.replace("[flow]", '[flow]\n    state = "killed"'))
    for share in (0.1, 0.5):
        process = flows.start("run", "spec.toml")
        wait_for(lambda share=share: updates.exists() and updates.stat().st_size > share * size)
        process.kill()
        process.wait()
    if not (flows.folder / "sets.parquet").exists():
        flows.run("run", "spec.toml")
    assert_frame_equal(pl.read_parquet(flows.folder / "sets.parquet"), unbroken)
    flows.run("export", "spec.toml", "words", "exported.parquet")
    assert_frame_equal(pl.read_parquet(flows.folder / "exported.parquet"), unbroken)


def test_an_export_in_mid_round_covers_every_page_so_far_and_changes_nothing():
    class Exporting(Dice):
        def take(self, port, batch):
            if batch["url"][0] != "site/0":
                self.export()
            super().take(port, batch)

    pages = topical(280)
    exports = run_operator(Exporting, SMALL, pages, batch_rows=70)["main"].partition_by("pages")
    assert [table["pages"][0] for table in exports] == [70, 140, 210, 280]
    for table in exports:
        assert_exact(table, pages.head(table["pages"][0]))
    assert_frame_equal(exports[-1], run_operator("dice", SMALL, pages)["main"])


def test_a_withheld_round_leaves_no_page_behind():
    class Doubtful(Dice):
        def end_round(self):
            if self.round.number == 2:
                raise Withheld("an outage")
            super().end_round()

    pages = topical(150)
    assert_exact(run_operator(Doubtful, SMALL, [pages, topical(270, seed=1).tail(230), pages])["main"], pages)


def test_state_levels_off_and_an_unchanged_round_writes_no_block():
    blocks, keys = [], []

    class Measured(Dice):
        def commit_round(self):
            blocks.append(dict(self.state.sql("SELECT number, width FROM @blocks")))
            keys.append(self.state.sql("SELECT count(*) FROM @pages")[0][0])

    draw, rounds = random.Random(0), [topical(300)]
    for number in range(1, 11):
        new = topical(40, seed=number).with_columns(url=pl.col("url") + f"-{number}")
        rounds.append(pl.concat([rounds[-1].sample(260, seed=draw.randrange(1000)), new]))
    outcome = run_operator(Measured, SMALL, [*rounds, rounds[-1]])
    assert_exact(outcome["main"], rounds[-1])
    assert max(keys) <= 400
    assert max(sum(widths.values()) for widths in blocks) <= 400
    assert max(map(len, blocks)) <= 7
    assert blocks[-1] == blocks[-2]
