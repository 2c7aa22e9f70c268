import numpy as np
import polars as pl
import pytest

import flow
from tests.conformance import check_conformance


def cluster(points, **options):
    return flow.run_operator("cluster", {"attributes": points.columns, **options}, points)


def test_clusters_are_numbered_by_first_appearance():
    points = pl.DataFrame({"id": range(10, 18), "x": [50, 1, 2, 99, 51, 98, 0, 52], "name": list("abcdefgh")})
    found = check_conformance("cluster", {"k": 3, "attributes": "x"}, points)["main"]
    assert found.equals(points.with_columns(clus=pl.Series([1, 2, 2, 3, 1, 3, 2, 1])))


def test_iris(shared):
    folder = shared / "data/algebra/iris"
    iris = pl.read_csv(folder / "iris.csv")
    found = cluster(iris, k=3, attributes=iris.columns[1:5])["main"]
    assert found.select("id", "clus").rows() == pl.read_csv(folder / "expected_k3.csv").rows()


@pytest.mark.parametrize(("distance", "centre", "power"), [("euclidean", np.mean, 2), ("manhattan", np.median, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_two_clusters_of_few_points_are_the_best_possible(distance, centre, power, seed):
    points = np.random.default_rng(seed).exponential(size=(9, 2))

    def cost(side):
        return sum((abs(part - centre(part, axis=0)) ** power).sum() for part in (points[side], points[~side]))

    best = min(cost((mask >> np.arange(9) & 1) == 1) for mask in range(1, 256))
    found = cluster(pl.DataFrame(points), k=2, distance=distance, restarts=60)["main"]
    assert cost(found["clus"].to_numpy() == 1) == pytest.approx(best)


def test_k_may_equal_the_distinct_points_but_not_exceed_them():
    points = pl.DataFrame({"x": [1, 1, 5, 1, 7]})
    assert cluster(points, k=3)["main"]["clus"].to_list() == [1, 1, 2, 1, 3]
    with pytest.raises(flow.FlowError, match="k is 4, but there are only 3 distinct points"):
        cluster(points, k=4)


def test_a_node_without_a_number_is_reported_and_the_rest_go_on():
    outcome = cluster(pl.DataFrame({"x": [1.0, None, float("nan"), 9.0]}), k=2)
    assert outcome["main"].select("id", "clus").rows() == [(1, 1), (4, 2)]
    assert outcome["errors"]["row"].to_list() == ["node 2", "node 3"]
