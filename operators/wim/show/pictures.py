"""From a stored relation to what is drawn of it."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from flow import FlowError
from operators.files.save import one_off_signature, replacing
from operators.wim.catalog.catalog import Catalog
from operators.wim.catalog.entry import CatalogEntry
from operators.wim.show import histogram
from operators.wim.show.svg import Picture
from operators.wim.show.tables import cell, check_attributes, tuples

_NAMING = ("title", "url", "name", "item")
_LONGEST_LABEL = 32


def save(picture: Picture, path: Path) -> None:
    with replacing(path, one_off_signature("flow show", "", path.parent)) as file:
        file.write_bytes(picture.to_bytes())
    print(f"drew {path}", file=sys.stderr)


def histogram_of(entry: CatalogEntry, attribute: str) -> Picture:
    check_attributes(entry, attribute)
    type, values = entry.columns[attribute], tuples(entry).select(value=attribute)
    if type.is_nested():
        raise FlowError(f'"{attribute}" holds lists, which have no histogram')
    values = values.filter(pl.col("value").is_finite()) if type.is_float() else values.drop_nulls()
    if not (total := values.select(pl.len()).collect().item()):
        raise FlowError(f'"{entry.name}" has no values of "{attribute}" to draw')
    bars = histogram.binned(values.collect()["value"]) if type.is_numeric() else histogram.commonest(values)
    return histogram.draw(f"{cell(attribute)} in {entry.name}", total, bars)


def graph_of(catalog: Catalog, entry: CatalogEntry, most: int, label: str | None) -> Picture:
    """The nodes with the most links, and the links among them. Two families are kept apart, whatever their ids."""
    from operators.wim.show import network

    if entry.metadata.kind != "link":
        raise FlowError(f'"{entry.name}" holds nodes, and a graph needs links; try --histogram ATTRIBUTE')
    families = entry.metadata.families
    start_side = "end" if families.get("start") == families.get("end") else "start"
    links = tuples(entry).select("start", "end").unique().collect(engine="streaming")
    if links.is_empty():
        raise FlowError(f'"{entry.name}" has no links to draw')
    degrees = _degrees(links, start_side)
    shown = degrees.sort("links", "side", "id", descending=[True, False, False]).head(most)
    seats = {(side, id): seat for seat, (side, id) in enumerate(shown.select("side", "id").rows())}
    among = links.filter(pl.col("start", "end").is_in(shown["id"].implode()).pipe(pl.all_horizontal)).sort(pl.all())
    ends = (((start_side, start), ("end", end)) for start, end in among.rows())
    pairs = [(seats[start], seats[end]) for start, end in ends if start != end and start in seats and end in seats]

    owners = {side: catalog.nodes_of(entry, side) for side in (start_side, "end")}
    if label and not any(owner and label in owner.columns for owner in owners.values()):
        if not (owner := owners["end"] or owners[start_side]):
            raise FlowError(f'the nodes of "{entry.name}" are not stored, so they have only ids; leave out --label')
        check_attributes(owner, label)
    names = {side: _names(owner, shown.filter(side=side)["id"], label) for side, owner in owners.items()}
    nodes = []
    for side, id, total, incoming in shown.select("side", "id", "links", "incoming").rows():
        short, whole = names[side].get(id, (str(id), str(id)))
        nodes.append(network.DrawnNode(short, f"{whole}: {incoming:,} in, {total - incoming:,} out", incoming))
    subtitle = f"{len(nodes):,} of {degrees.height:,} nodes and {len(pairs):,} of {links.height:,} distinct links"
    return network.draw(entry.name, f"{subtitle}; a larger dot has more links to it", nodes, pairs)


def _degrees(links: pl.DataFrame, start_side: str) -> pl.DataFrame:
    sides = [
        links.group_by(id=pl.col(column).cast(pl.Int64)).len().with_columns(side=pl.lit(side), is_end=column == "end")
        for column, side in (("start", start_side), ("end", "end"))
    ]
    return (
        pl.concat(sides).group_by("side", "id").agg(links=pl.sum("len"), incoming=pl.col("len").filter("is_end").sum())
    )


def _names(nodes: CatalogEntry | None, ids: pl.Series, label: str | None) -> dict[int, tuple[str, str]]:
    """A short name and a whole one for each id."""
    attribute = next((name for name in ([label] if label else _NAMING) if nodes and name in nodes.columns), None)
    if not nodes or not attribute:
        return {}
    rows = nodes.scan().filter(pl.col("id").is_in(ids.implode())).select("id", name=attribute).drop_nulls().collect()
    names = {id: cell(name, 300) for id, name in rows.rows()}
    shared = sum(len(folder) + 1 for folder in _shared_folders(names.values()))
    return {id: (_short(name, shared), name) for id, name in names.items() if name}


def _short(name: str, shared: int) -> str:
    """A URL loses the folders that all share, and then its start, as it is the end that tells pages apart."""
    if "://" not in name:
        return cell(name, _LONGEST_LABEL)
    rest = name[shared:] or "/"
    return rest if len(rest) <= _LONGEST_LABEL else f"…{rest[1 - _LONGEST_LABEL :]}"


def _shared_folders(urls: Iterable[str]) -> Iterator[str]:
    for folders in zip(*(url.split("/")[:-1] for url in urls), strict=False):
        if len(set(folders)) > 1:
            return
        yield folders[0]
