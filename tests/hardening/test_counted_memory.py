"""The memory limit counts strings, sequences, and the work between stages, before they are made."""

import resource

import numpy as np
import pytest

import sanderling
from tests.hardening.apart import apart
from tests.python.tiny_models import parse

LIMIT = 32 << 20
PAGE = "ab " * 20_000
COPIES = "copies = Expand(page, thousands)"


def model_of(nodes):
    return parse(
        f"g (string[1] page, string[1] space, float[1] x) => (y) {{ {nodes} }}",
        thousands=np.array([20_000]),
        millions=np.array([3_000_000]),
        grid=np.array([1] * 15 + [3_000_000]),
        boxes_shape=np.array([1, 1, 4]),
        scores_shape=np.array([1, 6_000_000, 1]),
        zero=np.array(0),
        one=np.array(1),
    )


def endless(state, nodes):
    return f"""y = Loop(, , {state}) <body = b (int64 i, bool c, v) => (bool d, u) {{
        d = Identity(c)  {nodes}
    }}>"""


PAST_THE_LIMIT = {
    "repeated strings": "y = Expand(page, thousands)",
    "StringConcat": f"{COPIES}  long = StringConcat(copies, copies)  y = Equal(long, page)",
    "a string that doubles": endless("page", "u = StringConcat(v, v)"),
    "StringNormalizer": f"{COPIES}  y = StringNormalizer(copies)",
    "StringSplit's padding": """
        blanks = Expand(space, thousands)  all = Concat<axis = 0>(page, blanks)
        y, counts = StringSplit(all)""",
    "numbers as strings": "many = Expand(x, millions)  y = Cast<to = 8>(many)",
    "TfIdfVectorizer": f"""{COPIES}  y = TfIdfVectorizer<mode = "TF", min_gram_length = 1,
        max_gram_length = 1, max_skip_count = 0, ngram_counts = [0], ngram_indexes = [0],
        pool_strings = ["ab"]>(copies)""",
    "a sequence's slots": "s = SequenceEmpty()" + endless("s", "u = SequenceInsert(v, x)"),
    "scan outputs": """y = Loop(, ) <body = b (int64 i, bool c) => (bool d, float[1] u) {
        d = Identity(c)  u = Neg(x)
    }>""",
    "SplitToSequence": "many = Expand(x, millions)  y = SplitToSequence(many)",
    "NonZero": "many = Expand(x, grid)  y = NonZero(many)",
    "Unique": "many = Expand(x, millions)  all = CumSum(many, zero)  y = Unique(all)",
    "Compress": """many = Expand(x, millions)  flags = Cast<to = 9>(many)
        y = Compress(many, flags)""",
    "NonMaxSuppression": """boxes = Expand(x, boxes_shape)  scores = Expand(x, scores_shape)
        y = NonMaxSuppression(boxes, scores, one)""",
}


def run(nodes):
    options = sanderling.SessionOptions(intra_op_num_threads=1, memory_limit=LIMIT)
    session = sanderling.InferenceSession(model_of(nodes).SerializeToString(), options, ["cpu"])
    strings = {"page": np.array([PAGE], object), "space": np.array([" "], object)}
    return session.run(None, {"x": np.float32([1]), **strings})


def refuse_all():
    with open("/proc/self/statm") as pages:
        room = int(pages.read().split()[0]) * resource.getpagesize() + 3 * LIMIT
    resource.setrlimit(resource.RLIMIT_AS, (room, room))
    for name, nodes in PAST_THE_LIMIT.items():
        print(name)
        with pytest.raises(sanderling.OutOfMemory, match="session's memory limit"):
            run(nodes)


def test_each_is_refused_before_the_process_runs_out():
    apart(refuse_all)


def test_comparing_strings_copies_none():
    (same,) = run(f"{COPIES}  y = Equal(copies, space)")
    assert same.tolist() == [False] * 20_000
