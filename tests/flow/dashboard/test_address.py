import socket

from flow.dashboard.address import listen, url_of


def test_by_default_a_taken_port_is_passed_over(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            free = probe.getsockname()[1]
        monkeypatch.setattr("flow.dashboard.address.DEFAULT_PORTS", [other.getsockname()[1], free])
        with listen(None) as listener:
            assert url_of(listener) == f"http://127.0.0.1:{free}/"
