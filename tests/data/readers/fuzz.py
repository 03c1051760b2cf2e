"""Read damaged copies of valid files: ``python fuzz.py FOLDER COUNT [SEED]``.

Each must give a result or a refusal in our own words, within a cap on memory and on time. The
script prints every input that does not, and then counts the outcomes.
"""

import collections
import random
import re
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

import coface
from coface.data.summary import summarise

SECONDS, BYTES = 5, 2**30
POINTS = "0 0 0\n1 0 0\n0 1 0\n1 1 0\n"
#: Each sample's files. The first is the one to damage.
SAMPLES = [
    {
        "nodes.csv": 'Title\nid,size,when,kind,label,split\na,"1,200.5",03/04/2024,x,1,train\n'
        "b,n/a,13/04/2024 10:30,y,0,test\nc,-3,5 May 2024,x,1,val\n",
        "edges.csv": "source,target\na,b\nb,c\n",
    },
    {
        "edges.csv": "graph;from;to;flow;cost\ng;1;2;0,5;$3\ng;2;3;1.200,0;$4\nh;1;2;7;$5\n",
        "graphs.csv": "graph,label\ng,a\nh,b\n",
    },
    {"ratings.csv": ",user_id,item_id,rating\n0,1,1,4.5\n1,2,1,3\n2,2,2,1\n"},
    {"out.list": "% bip\n% 3 2 2\n1 1 0.5 100\n1 2 4 200\n2 2 1 300\n"},
    {"tags.txt": "# note\nann\t#tea\n#tea\tbob\nbob\tann\n"},
    {"a.edgelist": "0 1 {'weight': 0.5}\n1 2 {'weight': np.float64(2.0), 'k': [1, 2]}\n"},
    {"matrix.csv": ",a,b,c\na,0,1,2\nb,1,0,0\nc,2,0,0\n"},
    {"matrix.txt": "0 1 1 0 0\n1 0 0 0 0\n1 0 0 1 0\n0 0 1 0 1\n0 0 0 1 0\n"},
    {"a.mtx": "%%MatrixMarket matrix coordinate real general\n% 3 3 2\n1 2 0.5\n2 3 1\n"},
    {
        "a.net": '*Vertices 3 1\n1 "a b" 0.1 0.2 box ic Red\n2 c\n*Arcs\n1 2 0.5\n'
        "*Edgeslist\n1 2 3\n"
    },
    {"a.gml": 'graph [ node [ id 0 label "a" ] node [ id 1 ] edge [ source 0 target 1 w 1e-05 ] ]'},
    {
        "a.json": '{"nodes": [{"id": "a", "x": [1]}, {"id": "b"}], '
        '"links": [{"source": 0, "target": 1}]}'
    },
    {"a.s6": ":Fa@x^\nCx\n"},
    {"a.off": f"OFF\n4 2 0\n{POINTS}3 0 1 2\n4 0 1 3 2 255\n"},
    {"a.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\nvn 0 0 1\nf 1//1 2//1 -1//1\nl 1 2\n"},
    {
        "a.ply": "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
        "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
        f"{POINTS}3 0 1 2\n"
    },
    {"T_A.txt": "1, 2\n3, 4\n", "T_graph_indicator.txt": "1\n1\n2\n2\n"},
    {
        "T_graph_indicator.txt": "1\n1\n2\n2\n",
        "T_A.txt": "1, 2\n3, 4\n",
        "T_graph_labels.txt": "0\n1\n",
    },
]
PIECES = [
    *"\n\t ,;|\"'#%*-.:/{}[]\0",
    "",
    "\n\n",
    "nan",
    "inf",
    "1e999",
    "1e308",
    "-1",
    "0",
    "é",
    "²",
    "\x1f",
]
PIECES += ["199999999", "99999999999999999999", "source", "graph", "label", "split", "2024-13-45"]


class TooSlow(BaseException):
    """No reader may catch this."""


def damaged(text, rng):
    for _ in range(rng.randint(1, 4)):
        parts = re.findall(rng.choice([r"(?s).", r"\w+|\W", r".*\n|.+"]), text) or [""]
        place, other = (
            rng.randrange(len(parts)),
            rng.choice([rng.choice(PIECES), rng.choice(parts)]),
        )
        changes = [
            [],
            [other],
            [other],
            [other, parts[place]],
            [parts[place]] * rng.choice([2, 50]),
        ]
        parts[place : place + 1] = rng.choice(changes)
        text = "".join(parts[:place] if rng.random() < 0.05 else parts)
    return text


def outcome(folder):
    """Return "read" or "refused". Raise if the error is a slip in our code, not a message."""
    try:
        summarise(coface.read(folder), coface.Lifting())
    except ValueError as error:
        cause = error.__cause__ or error
        is_ours = Path(traceback.extract_tb(cause.__traceback__)[-1].filename).is_relative_to(
            Path(coface.__file__).parent
        )
        if is_ours and not isinstance(cause, ValueError | KeyError):
            raise
        return "refused"
    return "read"


def stop(*_):
    raise TooSlow


def fuzz(root, count, seed):
    rng, outcomes = random.Random(seed), collections.Counter()
    for number in range(-len(SAMPLES), count):
        files, folder = dict(SAMPLES[number % len(SAMPLES)]), root / str(number % len(SAMPLES))
        name = next(iter(files))
        if number == 0:  # The whole samples have loaded every library and kernel.
            assert outcomes == {"read": len(SAMPLES)}, outcomes
            used = (
                int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
            )
            resource.setrlimit(resource.RLIMIT_DATA, (used + BYTES, used + BYTES))
        if number >= 0:
            files[name] = damaged(files[name], rng)
            signal.alarm(SECONDS)
        folder.mkdir(exist_ok=True)
        for file, text in files.items():
            (folder / file).write_text(text, "utf-8")
        try:
            outcomes[outcome(folder)] += 1
        except (Exception, TooSlow) as error:
            outcomes["failed"] += 1
            where = traceback.extract_tb((error.__cause__ or error).__traceback__)[-1]
            print(f"{Path(where.filename).name}:{where.lineno} {error!r} {name} {files[name]!r}")
    signal.alarm(0)
    print(*(outcomes[key] for key in ("read", "refused", "failed")))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, stop)
    fuzz(Path(sys.argv[1]), int(sys.argv[2]), int([*sys.argv, 0][3]))
