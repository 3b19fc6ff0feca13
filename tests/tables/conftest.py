import pytest

from gnnauto.tables import load_tables


@pytest.fixture
def load(tmp_path):
    """Call load_tables, first writing any text or bytes to a file."""

    def call(nodes, edges, *, suffix=".csv", target="label", **options):
        tables = []
        for name, table in (("nodes", nodes), ("edges", edges)):
            if isinstance(table, str | bytes):
                path = tmp_path / (name + suffix)
                path.write_bytes(table.encode() if isinstance(table, str) else table)
                table = path
            tables.append(table)
        return load_tables(*tables, target=target, **options)

    return call
