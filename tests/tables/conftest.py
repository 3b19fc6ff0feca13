import pytest

from gnnauto.tables import load_tables


@pytest.fixture
def load(tmp_path):
    """Call load_tables, first writing any text or bytes to a file."""

    def call(nodes, edges=None, *, suffix=".csv", edge_suffix=None, target="label", **options):
        tables = []
        for name, table in (("nodes" + suffix, nodes), ("edges" + (edge_suffix or suffix), edges)):
            if isinstance(table, str | bytes):
                (tmp_path / name).write_bytes(table.encode() if isinstance(table, str) else table)
                table = tmp_path / name
            tables.append(table)
        return load_tables(*tables, target=target, **options)

    return call


@pytest.fixture
def pairs():
    """Give a graph's (source, target) ids; an undirected edge is there both ways."""

    def of(graph):
        targets, sources = graph.incoming.nonzero()
        return set(zip(graph.ids[sources].tolist(), graph.ids[targets].tolist(), strict=True))

    return of
