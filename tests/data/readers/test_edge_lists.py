"""Text is read as edges where something shows that it holds edges, and nowhere else."""

import gzip
import signal
import zipfile

import duckdb
import networkx as nx
import pyarrow as pa
import pyarrow.csv
import pytest
from samples import (
    KITE,
    NUMBERED,
    command,
    edges,
    file_with,
    ids,
    inspect,
    pairs,
    write,
)

import coface


@pytest.mark.parametrize(
    "text",
    [
        '"","V1","V2"\n"1",10,11\n"2",11,12\n"3",12,10\n',
        ",u,v\n0,10,11\n1,11,12\n2,12,10\n",
    ],
    ids=["r", "pandas"],
)
def test_row_names(text, tmp_path):
    """R or pandas saved its row numbers before two columns of nodes: they are skipped."""
    graphs = coface.read(file_with(tmp_path / "links.csv", text))
    assert edges(graphs) == pairs([(10, 11), (11, 12), (12, 10)])


def test_tsv_text_header(tmp_path):
    """A TSV file of named nodes has headers of its own: the header is not an edge."""
    lines = "".join(f"{u}\t{v}\n" for u, v in KITE)
    path = file_with(tmp_path / "genes.tsv", "gene_1\tgene_2\n" + lines)
    graphs = coface.read(path)
    assert edges(graphs) == pairs(KITE)


@pytest.mark.parametrize("header", ["id_1,id_2", "node_1,node_2", "from,to"])
def test_musae_headers(header, tmp_path):
    """A folder holds NAME_edges.csv and NAME_target.csv, as SNAP publishes: both are read."""
    lines = "".join(f"{u},{v}\n" for u, v in NUMBERED)
    file_with(tmp_path / "data" / "club_edges.csv", f"{header}\n{lines}")
    file_with(tmp_path / "data" / "club_target.csv", "id,target\n0,1\n1,0\n2,1\n3,0\n")
    facts = inspect(tmp_path / "data", "--label", "target")
    assert (facts["cells"], facts["classes"]) == ([4, 4, 1], {"0": 2, "1": 2})


def test_hashtag_ids(tmp_path):
    """Some ids in an edge list start with #: their lines are not dropped as comments."""
    listed = [("ann", "#tea"), ("#tea", "#cake"), ("bob", "#cake"), ("#cake", "cy")]
    path = file_with(tmp_path / "tags.txt", "".join(f"{u}\t{v}\n" for u, v in listed))
    graphs = coface.read(path)
    assert edges(graphs) == pairs(listed)


def test_float_ids(tmp_path):
    """One column of ids passed through floats, so it holds 1.0 for 1: these are one node."""
    lines = "".join(f"{u},{v}.0\n" for u, v in NUMBERED)
    path = file_with(tmp_path / "edges.csv", "source,target\n" + lines)
    graphs = coface.read(path)
    assert graphs.complex.num_cells[:2] == (4, 4)


def test_networkx_edgelist(tmp_path):
    """A weighted graph was saved by nx.write_edgelist: the dicts become edge columns."""
    graph = nx.Graph([(u, v, {"weight": 0.5 + n}) for n, (u, v) in enumerate(NUMBERED)])
    nx.write_edgelist(graph, tmp_path / "graph.edgelist")
    assert inspect(tmp_path / "graph.edgelist")["edge_columns"] == {"weight": "number"}
    weights = coface.read(tmp_path / "graph.edgelist").tables["edge"]["weight"]
    assert sorted(weights) == [0.5, 1.5, 2.5, 3.5]


def test_parquet_part_files(tmp_path):
    """The table edges.parquet is a folder of part files, as Spark writes it: all are read."""
    folder = file_with(tmp_path / "data" / "edges.parquet" / "_SUCCESS", "").parent
    for n, rows in enumerate(["(0, 1), (1, 2)", "(0, 2), (2, 3)"]):
        part = duckdb.sql(f"FROM (VALUES {rows}) AS t(source, target)")
        part.write_parquet(str(folder / f"part-0000{n}.parquet"))
    assert edges(coface.read(tmp_path / "data")) == pairs(NUMBERED)


def test_bipartite_ids_collide(tmp_path):
    """A table's user_id and item_id both count from 1: user 1 is not item 1."""
    rows = "".join(f"{u},{v},4\n" for u, v in [(1, 1), (1, 2), (2, 1), (3, 2), (3, 3)])
    path = file_with(tmp_path / "ratings.csv", "user_id,item_id,rating\n" + rows)
    graphs = coface.read(path)
    assert graphs.complex.num_cells[:2] == (6, 5)


@pytest.mark.parametrize(
    "text",
    [
        "0\t1\t\n1\t2\t\n0\t2\t\n2\t3\t\n",
        "0 1\n1\t2\n 0   2 \n#7 8\n2 3",
        "0,1,\n1,2\n0,2,,\n2,3\n",
        "sep=;\n0;1\n1;2\n0;2\n2;3\n",
        "A small graph\n0\t1\n1\t2\n0\t2\n2\t3\n",
        "0.000e+00 1.000e+00\n1.000e+00 2.000e+00\n0.000e+00 2.000e+00\n2.000e+00 3.000e+00\n",
        '"from","to"\n"1",0,1\n"2",1,2\n"3",0,2\n"4",2,3\n',
        ",0,1\n0,0,1\n1,1,2\n2,0,2\n3,2,3\n",
        "Export\nFromNodeId ToNodeId\n0 1\n1 2\n0 2\n2 3\n",
        "amount,receiver_id,sender_id\n5,1,0\n5,2,1\n5,2,0\n5,3,2\n",
        "src_ip,dst_ip\n0,1\n1,2\n0,2\n2,3\n",
        ",a,b\n0,0,1\n1,1,2\n2,0,2\n3,2,3\n",
        "0 1 # the first\n1 2\n0 2\n2 3\n",
        "from,to,target\n0,1,9\n1,2,9\n0,2,9\n2,3,9\n",
    ],
)
@pytest.mark.filterwarnings("ignore:.*skipped as a title")
def test_other_spellings_of_one_graph(text, tmp_path):
    assert edges(coface.read(file_with(tmp_path / "list.txt", text))) == pairs(NUMBERED)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("letters.txt", "u v\nw x\nx y\n", "header or an edge"),
        ("notes.txt", "Dear Ann\nplease find\nthe graph\nattached here\n", "header or an edge"),
        ("words.foo", "a b\nb c\nc a\n", "suffix"),
        ("points.txt", "0.5 1.5\n2.5 0.1\n1.1 0.2\n", "fractions"),
        ("people.csv", "age,income\n30,2000\n41,3500\n", "--source-column"),
        ("wide.csv", "0,1,2,3,4,5\n1,2,3,4,5,0\n", "6 fields"),
        ("proteins.sif", "a\tbinds\tb\n", "SIF"),
        ("proteins.txt", "a\tbinds\tb\nb\tbinds\tc\na\tbinds\tc\n", "'[bc]' follows"),
        ("graph.dot", "graph { a -- b }", "DOT"),
        ("graph.adjlist", "0 1\n1 2\n", "adjacency list"),
        ("page.xml", "<html/>", "<html>"),
        (
            "out.wiki",
            "% sym dynamic\n1 2 +1 100\n2 3 +1 200\n1 2 -1 400\n",
            "row 4 removes an edge",
        ),
        ("sizes.txt", "4 5\n0 1\n1 2\n2 3\n0 3\n1 3\n", "numbers of nodes and edges"),
        ("tags.txt", "ann bob\n#tea ann\nbob cy\n", "comment or an edge"),
        ("error.txt", "0 1\n#REF! 2\n", "spreadsheet's error"),
        ("gap.txt", "0 1\n1 2\n2 3\n3 4\n4 NaN\n", "row 5: 'NaN' is no node"),
        ("long.csv", "source,target\n1.23457E+11,7\n", "lost its last digits"),
        ("open.csv", 'source,target\na,"b\nb,c\n', "row 2 is cut short"),
        ("three.csv", "0,2,5\n1,0,7\n3,1,0\n", "matrix or a list"),
    ],
)
def test_doubtful_text_is_refused_with_its_cause(name, text, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        coface.read(file_with(tmp_path / name, text))


def test_the_user_settles_whether_there_is_a_header(tmp_path):
    path = file_with(tmp_path / "list.txt", "left right\na b\nb c\n")
    assert [coface.read(path, header=h).count("edge") for h in (True, False)] == [2, 3]


@pytest.mark.parametrize("first", ["n1 n2", "a b", "user item"])
def test_an_edge_that_resembles_a_header_stays_an_edge(first, tmp_path):
    path = file_with(tmp_path / "list.txt", f"{first}\n{first.split()[1]} n3\nn3 n4\n")
    assert coface.read(path).count("edge") == 3


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"edges.csv": "source,target,\na,b,red\nb,c,red\n"}, "without a header.*'red'"),
        (
            {"edges.csv": "source,target\na,b\n", "labels.csv": "id,label\na,1\n"},
            "Not read: labels.csv",
        ),
        ({"edges.csv": "source,target\nAnn,Bob\nann,Cy\n"}, "'Ann' and 'ann'"),
        ({"list.tsv": "My own graph\n0\t1\n1\t2\n2\t3\n"}, "title: 'My own graph'"),
    ],
)
def test_nothing_is_left_out_in_silence(files, told, tmp_path):
    for name, text in files.items():
        file_with(tmp_path / name, text)
    with pytest.warns(UserWarning, match=told):
        coface.read(tmp_path)


def test_a_list_of_hashtags_alone(tmp_path):
    path = file_with(tmp_path / "tags.txt", "# a comment\n#tea\t#cake\n#cake\t#jam\n")
    assert edges(coface.read(path)) == [("#cake", "#jam"), ("#cake", "#tea")]


def test_a_later_edge_that_resembles_a_header_drops_no_line(tmp_path):
    path = file_with(tmp_path / "words.txt", "cat dog\nparent child\ndog bird\n")
    assert coface.read(path).count("edge") == 3


def test_a_list_in_a_folder_is_read_as_it_is_alone(tmp_path):
    file_with(tmp_path / "edges.txt", "% bip\n1 1\n1 2\n")
    assert ids(coface.read(tmp_path)) == ["left:1", "right:1", "right:2"]


def test_csv_part_files(tmp_path):
    for part, rows in enumerate(["0,1\n1,2\n", "0,2\n2,3\n"]):
        file_with(tmp_path / "edges.csv" / f"part-{part}.csv", "src,dst\n" + rows)
    assert edges(coface.read(tmp_path)) == pairs(NUMBERED)


@pytest.mark.parametrize("kind", ["zip", "gz", "npz"])
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(kind, tmp_path):
    path, content = tmp_path / f"edges.csv.{kind}", b"1,2\n" * 15_000_000
    if kind == "gz":
        path.write_bytes(gzip.compress(content))
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("edges.csv", content)
    with pytest.raises(ValueError, match=r"300 times.*unpack it first"):
        coface.read(path)


def test_an_interruption_while_reading_is_no_error(tmp_path, monkeypatch):
    def interrupt(*_):
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(pa.csv, "read_csv", interrupt)
    assert command("inspect", write(tmp_path, edges="source,target\na,b\n")) == 130
