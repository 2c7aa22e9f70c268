import signal
import socket
import sys

import pytest
import trio
import trustme

from flow import FlowError, SpecError, WorkerLost
from flow.memory import Feed
from flow.runtime.workers import cluster as cluster_module
from tests.dask_cluster import dask_cluster
from tests.flow.runtime.parts import numbers
from tests.processes import wait_for
from tests.whole_flow import checked_results, pages_written

ROLES = ("SCHEDULER", "WORKER", "CLIENT")


def test_a_crawl_gives_the_local_results_whoever_dies(flows, book_spec, unbroken, tmp_path_factory):
    def start(cluster=None, delay="500ms"):
        setting = f'cluster = "{cluster.address}"' if cluster else ""
        return flows.start("run", flows.write(book_spec(f'checkpoint = "50ms"\n{setting}', delay)))

    def advance(driver, pages=3):
        goal = pages_written(flows.folder) + pages
        wait_for(lambda: pages_written(flows.folder) >= goal or driver.poll() is not None)
        assert driver.poll() is None, driver.log.read_text()

    driver = start()
    advance(driver)
    driver.terminate()
    assert driver.wait() == 0

    with dask_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        first, second = cluster.add_workers(2)
        driver = start(cluster)
        advance(driver)
        first.kill()
        wait_for(lambda: "is lost" in driver.log.read_text())
        advance(driver)
        driver.kill()
        driver.wait()

        driver = start(cluster)
        advance(driver)
        second.kill()
        cluster.add_workers()
        wait_for(lambda: "has joined" in driver.log.read_text())
        advance(driver)
        cluster.scheduler.kill()
        assert driver.wait() == 1
        assert f"lost the Dask scheduler at {cluster.address}; run again to resume" in driver.log.read_text()

    assert start(delay="0s").wait() == 0
    assert checked_results(flows.folder) == unbroken


def test_a_whole_run_over_tls_and_a_worker_of_another_version(flows, book_spec, unbroken, tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
    env = {f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT": str(folder / "own.pem") for role in ROLES}
    env["DASK_DISTRIBUTED__COMM__TLS__CA_FILE"] = str(folder / "ca.pem")
    env["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] = "true"
    (folder / "old" / "flowmine-0.0.1.dist-info").mkdir(parents=True)
    (folder / "old" / "flowmine-0.0.1.dist-info" / "METADATA").write_text("Name: flowmine\nVersion: 0.0.1\n")

    with dask_cluster(folder, "tls", env) as cluster:
        cluster.add_workers(2)
        spec = flows.write(book_spec(f'cluster = "{cluster.address}"'))
        flows.run("run", spec, env=env)
        assert cluster.address.startswith("tls://")
        assert checked_results(flows.folder) == unbroken

        cluster.add_workers(env={"PYTHONPATH": str(folder / "old")})
        assert "flow is 0.0.1 there" in flows.run("run", spec, env=env, status=1).stderr


async def test_an_idle_scheduler_stays_up_and_a_worker_that_stalled_is_used_again(tmp_path):
    with dask_cluster(tmp_path) as cluster:
        [process] = cluster.add_workers()
        workers = cluster_module.ClusterWorkers(cluster.address)
        async with trio.open_nursery() as nursery:
            await nursery.start(workers.serve)
            process.send_signal(signal.SIGSTOP)
            with pytest.raises(WorkerLost):
                await workers.run(abs, (-1,), None, 1)
            process.send_signal(signal.SIGCONT)
            assert await workers.run(abs, (-2,), None, None) == 2

            def transitions(dask_scheduler):  # what Dask's own check for idleness looks at
                return dask_scheduler.transition_counter

            async def count():
                return await workers._thread.call(lambda: workers._client.run_on_scheduler(transitions))

            for _ in range(3):
                before = await count()
                while await count() == before:
                    await trio.sleep(0.1)
            nursery.cancel_scope.cancel()


async def test_an_unreachable_scheduler_is_named(rig, monkeypatch):
    monkeypatch.setattr(cluster_module, "_SECONDS_TO_CONNECT", 0.2)
    rig.add("source", Feed, rounds=[numbers(1)])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        rig.settings["cluster"] = address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(FlowError, match=f"cannot reach the Dask scheduler at {address}"):
            await rig.run()


async def test_a_missing_extra_is_named(rig, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    rig.add("source", Feed, rounds=[numbers(1)])
    rig.settings["cluster"] = "tcp://127.0.0.1:8786"
    with pytest.raises(SpecError, match=r"flowmine\[cluster\]"):
        await rig.run()
