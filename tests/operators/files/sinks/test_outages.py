"""Real processes, whose receivers go down, and which are killed themselves."""

import json
import random
import re
import time

from flow.demo.server import serve
from tests.operators.files.opening import open_rows
from tests.processes import ROOT, wait_for
from tests.servers import PASSWORD

ROUNDS, ROWS, SEED = 12, 20, 0

SPEC = f"""
    flow = {{dashboard = false, workers = 1, checkpoint = "50ms"}}

    [operators]
    rows = {{type = "read", path = "in.csv"}}
    rounds = {{type = "window", input = "rows", rows = {ROWS}}}
    history = {{type = "write", input = "rounds", path = "${{DATABASE_URL}}", table = "history", keep = "all"}}
    mirror = {{type = "write", input = "rounds", path = "${{DATABASE_URL}}", table = "mirror", key = "slot"}}
    hook = {{type = "write", input = "rounds", path = "${{WEBHOOK_URL}}", batch_rows = 7}}
    object = {{type = "write", input = "rounds", path = "${{BUCKET}}/all.jsonl", keep = "all"}}
    local = {{type = "write", input = "rounds", path = "out/all.sqlite", keep = "all"}}

    [operators.file]
    type = "write"
    input = "rounds"
    path = "out/latest.csv"
    command = ["sh", "-c", 'sleep 0.2; tail -n 1 "$0" >> seen']
"""


def test_random_kills_of_flow_and_its_receivers_change_nothing(flows, postgres, s3, receiver):
    rows = [(n, n % 30) for n in range(ROUNDS * ROWS)]
    flows.write("n,slot\n" + "".join(f"{n},{slot}\n" for n, slot in rows), "in.csv")
    flows.write(SPEC)
    env = {"DATABASE_URL": postgres.url, "WEBHOOK_URL": receiver.url, "BUCKET": s3.url}
    seen, chance, servers = flows.write("", "seen"), random.Random(SEED), [postgres.server, s3.server, receiver]
    for number in range(ROUNDS // 4):
        process, before = flows.start("run", "spec.toml", env=env), seen.read_text()
        wait_for(lambda: seen.read_text() != before)  # noqa: B023
        servers[number % 3].crash()
        time.sleep(chance.uniform(0, 0.3))
        process.kill()
        assert process.wait() == -9
        servers[number % 3].start()
    flows.run("run", "spec.toml", env=env)

    numbered = [(1 + n // ROWS, n, slot) for n, slot in rows]
    assert postgres.sql("SELECT * FROM history ORDER BY n") == numbered
    assert postgres.sql("SELECT * FROM mirror ORDER BY n") == rows[-ROWS:]
    assert postgres.sql("SELECT tablename FROM pg_tables WHERE tablename ~ '_bak_'") == []
    assert [tuple(row.values()) for row in receiver.rows] == rows
    assert [tuple(json.loads(line).values()) for line in s3.get("all.jsonl").splitlines()] == numbered
    assert s3.keys() == ["all.jsonl"]
    assert [tuple(row.values()) for row in open_rows(flows.folder / "out/all.sqlite")] == numbered
    assert list(dict.fromkeys(seen.read_text().split())) == [f"{n},{slot}" for n, slot in rows[ROWS - 1 :: ROWS]]
    assert sorted(file.name for file in flows.folder.glob("out/*")) == ["all.sqlite", "latest.csv"]


def test_the_price_monitor_loses_no_change_while_a_receiver_is_down(flows, postgres, receiver):
    spec, shop = (ROOT / "config" / "price-monitor.toml").read_text(), {}
    assert spec.partition("\n\n")[2] in (ROOT / "docs" / "recipes.md").read_text()

    def set_prices(**prices):
        cards = (
            f'<li class=product><h3><a href="/#{n}">{n}</a></h3><p class=price>£{p}</p>' for n, p in prices.items()
        )
        shop["/"] = f"<title>Shop</title><ul>{''.join(cards)}</ul>"

    def has_table(**prices):
        return postgres.sql("SELECT to_regclass('products')") != [(None,)] and (
            dict(postgres.sql("SELECT name, price FROM products")) == prices
        )

    def alerts():
        return [(row["change"], row["name"], row["price"], row["previous_price"]) for row in receiver.rows]

    with serve({"shop": shop}) as urls:
        spec = spec.replace("https://shop.example/", urls["shop"]).replace('"6h"', '"300ms"\ndelay = "0s"')
        flows.write(f"flow = {{dashboard = false, workers = 1}}\n{spec}")
        env = {"DATABASE_URL": postgres.url, "WEBHOOK_URL": receiver.url}
        set_prices(Kettle=24.5, Lamp=10, Piano=1200)
        first = flows.start("run", "spec.toml", env=env)
        wait_for(lambda: len(alerts()) == 3 and has_table(Kettle=24.5, Lamp=10, Piano=1200))

        receiver.crash()
        set_prices(Kettle=19.99, Lamp=10, Piano=1200)
        wait_for(lambda: has_table(Kettle=19.99, Lamp=10, Piano=1200))
        set_prices(Kettle=24.5, Piano=1200)
        wait_for(lambda: has_table(Kettle=24.5, Piano=1200))
        assert re.search(r"alert.*Connection\s+refused", flows.run("status", "spec.toml", env=env).stdout, re.DOTALL)
        first.kill()
        first.wait()

        postgres.server.crash()
        receiver.start()
        set_prices(Kettle=24.5, Piano=999, Rug=5)
        second = flows.start("run", "spec.toml", env=env)
        wait_for(lambda: len(alerts()) == 8)
        postgres.server.start()
        wait_for(lambda: has_table(Kettle=24.5, Piano=999, Rug=5))
        second.terminate()
        assert second.wait() == 0
    assert alerts()[3:] == [
        ("changed", "Kettle", 19.99, 24.5),
        ("changed", "Kettle", 24.5, 19.99),
        ("removed", "Lamp", None, 10),
        ("changed", "Piano", 999, 1200),
        ("new", "Rug", 5, None),
    ]
    assert not any(PASSWORD.encode() in file.read_bytes() for file in flows.folder.rglob("*") if file.is_file())
