import pytest


@pytest.fixture(autouse=True)
def inline_workers(request, monkeypatch):
    """Starting worker processes would cost more than mining these small sites. Ask for `real_workers` to have them."""
    if "real_workers" not in request.fixturenames:
        monkeypatch.setattr(
            "flow.operator.Operator.map_each", lambda self, function, items, timeout=None: [*map(function, items)]
        )


@pytest.fixture
def real_workers():
    pass
