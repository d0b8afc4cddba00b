"""BeamSearch, GreedySearch, Sampling and WhisperBeamSearch, against ONNX Runtime's CPU."""

import threading

import numpy as np
import pytest
from searches import (
    BEAMS,
    END,
    FIRST_TIME,
    HEADS,
    LAYERS,
    PAD,
    SHARING,
    START,
    VOCABULARY,
    WHISPER_IDS,
    WIDTH,
    encoder_and_decoder,
    gpt,
    search,
)
from single_node import assert_close, i32, microsoft, normal, run_onnxruntime, table

import sanderling

PROMPTS = i32([[PAD, PAD, 5, 7], [3, 9, 4, 30], [PAD, 22, 2, PAD]])
SOUND = np.random.default_rng(0).standard_normal((2, WIDTH, 6), np.float32)
SCORED = "sequences", "sequences_scores"
WHISPER = encoder_and_decoder("whisper") | WHISPER_IDS


def feed_of(**values):
    values = {"input_ids": PROMPTS, "max_length": 14} | values
    return {
        name: np.atleast_1d(x).astype(np.float32 if np.asarray(x).dtype.kind == "f" else np.int32)
        for name, x in values.items()
    }


def beams(**values):
    defaults = {"min_length": 0, "num_beams": 3, "num_return_sequences": 2, "length_penalty": 1.0}
    return feed_of(**defaults | values)


def allowing(*shape):
    return np.random.default_rng(shape).random((*shape, VOCABULARY)) < 0.7


RULES = {
    "min_length": 7,
    "repetition_penalty": 1.7,
    "vocab_mask": allowing() | (np.arange(VOCABULARY) == END),
    "prefix_vocab_mask": allowing(3),
}


def check(session, oracle, feed):
    if "num_beams" in feed:  # Whether a search is over, ONNX Runtime judges by another's scores.
        rows = [
            run_onnxruntime(oracle, {name: x[[i]] if x.ndim > 1 else x for name, x in feed.items()})
            for i in range(len(feed["input_ids"]))
        ]
        expected = [np.concatenate(parts) for parts in zip(*rows, strict=True)]
    else:  # Once all have ended, it leaves the rest unwritten.
        expected = run_onnxruntime(oracle, feed)
        chosen = expected[0][:, PROMPTS.shape[1] :]
        chosen[np.maximum.accumulate(chosen == PAD, 1)] = PAD
    for got, wanted in zip(session.run(None, feed), expected, strict=True):
        assert_close(got, wanted, 1e-4 if wanted.dtype.kind == "f" else None)
    return expected[0]


@table(
    {
        "gpt": ("BeamSearch", beams(), {"decoder": gpt()}),
        "gpt with every rule": (
            "BeamSearch",
            beams(**RULES, length_penalty=0.6, attention_mask=PROMPTS != 5),
            {"decoder": gpt(), "init_decoder": gpt(), "no_repeat_ngram_size": 2},
        ),
        "t5": ("BeamSearch", beams(**RULES), encoder_and_decoder("t5") | {"early_stopping": 1}),
        "t5 whose encoder only encodes": (
            "BeamSearch",
            beams(length_penalty=2.0),
            encoder_and_decoder("t5", decodes=False) | {"no_repeat_ngram_size": 3},
        ),
        "whisper": (
            "WhisperBeamSearch",
            beams(input_ids=SOUND, decoder_input_ids=[[START, 3], [START, 4]], temperature=0.7),
            WHISPER,
        ),
    }
)
@pytest.mark.slow_on_gpu
def test_beams(row, open_session, provider):
    op, feed, attributes = row
    model = search(op, feed, SCORED, **attributes)
    session = open_session(model, provider)
    check(session, model, feed)
    if provider == "cpu":
        for count, length in (1, 9), (5, 30):
            other = {"num_beams": count, "num_return_sequences": count, "max_length": length}
            check(session, model, feed | {name: i32([x]) for name, x in other.items()})


@pytest.mark.slow_on_gpu
def test_timestamps(open_session, provider):
    # An early start leaves many to come, and the penalty soon wears out the text.
    early = np.tile(np.arange(VOCABULARY) < FIRST_TIME + 3, (2, 1))
    how = {"max_length": 24, "min_length": 20, "repetition_penalty": 4.0}
    feed = beams(input_ids=SOUND, logits_processor=1, prefix_vocab_mask=early, **how)
    model = search("WhisperBeamSearch", feed, SCORED, **WHISPER)
    session = open_session(model, provider)
    is_time = check(session, model, feed) >= FIRST_TIME
    assert is_time.sum(2).min() > 2
    check(session, model, feed | {"logits_processor": i32([0])})


@pytest.mark.slow_on_gpu
def test_the_scores_of_every_round(open_session, provider):
    feed = beams(max_length=9, min_length=8, repetition_penalty=1.3)
    model = search("BeamSearch", feed, ["sequences", "", "scores"], decoder=gpt())
    got, expected = open_session(model, provider).run(None, feed), run_onnxruntime(model, feed)
    np.testing.assert_allclose(got[1], expected[1], rtol=1e-4, atol=1e-4, strict=True)


@table(
    {
        "greedy": ("GreedySearch", feed_of(), {}),
        "greedy with every rule": ("GreedySearch", feed_of(**RULES), {"no_repeat_ngram_size": 1}),
        "a nucleus": ("Sampling", feed_of(**RULES, seed=7), {"top_p": 0.8, "temperature": 1.5}),
        "a custom one": ("Sampling", feed_of(), {"top_p": 0.6, "custom": 1}),
        "at least a few": ("Sampling", feed_of(seed=3), {"top_p": 0.1, "min_tokens_to_keep": 4}),
    }
)
@pytest.mark.slow_on_gpu
def test_one_token_at_a_time(row, open_session, provider):
    op, feed, attributes = row
    model = search(op, feed, decoder=gpt(), **attributes)
    check(open_session(model, provider), model, feed)


# ONNX Runtime's CPU cannot follow beams through a cache of fixed size, so it runs the plain twin.
@table(
    {
        "greedy": ("GreedySearch", feed_of(), {"decoder": gpt()}, {"decoder": gpt(more=SHARING)}),
        "gpt": (
            "BeamSearch",
            beams(),
            {"decoder": gpt()},
            {
                "init_decoder": gpt(more=SHARING),
                "decoder": gpt("DecoderMaskedSelfAttention", BEAMS),
            },
        ),
        "t5": (
            "BeamSearch",
            beams(),
            encoder_and_decoder("t5"),
            encoder_and_decoder("t5", decodes=False, masked=True),
        ),
    }
)
@pytest.mark.slow_on_gpu
def test_caches_of_fixed_size(row, open_session, provider):
    op, feed, plain, fixed = row
    check(open_session(search(op, feed, **fixed), provider), search(op, feed, **plain), feed)


@pytest.mark.slow_on_gpu
def test_what_only_whisper_on_cuda_gives(open_session, provider):
    """Forcing a sequence on a lone beam must give the cross-attention scores that it had."""
    pairs = i32([[1, 0], [0, 1], [1, 1]])
    feed = beams(input_ids=SOUND, min_length=4, extra_decoding_ids=[[4, 6], [5, -1]])
    attributes = encoder_and_decoder("whisper", masked=True, cross_qk=True)
    outputs = "sequences", "", "", "cross_qk", "silence"

    def run(feed):
        model = search("WhisperBeamSearch", feed, outputs, no_speech_token_id=15, **attributes)
        return open_session(model, provider).run(None, feed)

    sequences, scores, silence = run(feed | {"cross_qk_layer_head": pairs})
    assert (sequences[0, :, :3] == [START, 4, 6]).all()
    assert (sequences[1, :, :2] == [START, 5]).all()
    second = np.where(sequences[:, 1, 1:] == PAD, END, sequences[:, 1, 1:])
    alone = beams(input_ids=SOUND, num_beams=1, num_return_sequences=1, extra_decoding_ids=second)
    again, all_heads, _ = run(alone)
    np.testing.assert_array_equal(again[:, 0], sequences[:, 1])
    rounds = all_heads.shape[3]
    assert all_heads.shape == (2, 1, LAYERS * HEADS, rounds, 6)
    assert_close(scores[:, 1, :, :rounds], all_heads[:, 0, pairs @ [HEADS, 1]], 1e-4)
    assert np.abs(all_heads[:, 0, :, :3]).min() > 0
    assert not scores[:, 1, :, rounds:].any()

    plain = beams(input_ids=SOUND, max_length=3)
    first = search("WhisperBeamSearch", plain, ["sequences", "", "scores"], **WHISPER)
    assert_close(silence, np.exp(run_onnxruntime(first, plain)[1][0, :, 0, 15]), 1e-4)


@pytest.mark.slow_on_gpu
def test_a_presence_penalty(open_session, provider):
    """ONNX Runtime's CPU takes all of it from the first token."""
    feed = feed_of(max_length=5, presence_mask=allowing(3))
    how = {"decoder": gpt(), "top_p": 1.0, "presence_penalty": 0.5}
    session = open_session(search("Sampling", feed, ["sequences", "logits"], **how), provider)
    plain = session.run(None, feed | {"presence_mask": 0 * feed["presence_mask"]})[1]
    assert_close(session.run(None, feed)[1], plain - np.float32(0.5) * allowing(3))


@pytest.mark.parametrize("op", ["BeamSearch", "GreedySearch"])
def test_a_round_compiles_nothing_and_waits_once(op, open_session, provider):
    make = beams if op == "BeamSearch" else feed_of
    session = open_session(search(op, make(min_length=0), decoder=gpt()), provider)
    session.run(None, make(max_length=12, min_length=11))
    before = session.get_statistics()
    session.run(None, make(max_length=44, min_length=43))
    after = session.get_statistics()
    assert after.compiles == before.compiles <= 4
    # One for each round, to learn whether there is another, and one for the result.
    assert after.readbacks - before.readbacks <= 41


@pytest.mark.slow_on_gpu
def test_a_search_can_be_cancelled(open_session, provider):
    feed = feed_of(max_length=1 << 20, min_length=1 << 20)
    session = open_session(search("GreedySearch", feed, **encoder_and_decoder("t5")), provider)
    options = sanderling.RunOptions()
    threading.Timer(0.2, setattr, (options, "terminate", True)).start()
    with pytest.raises(sanderling.Cancelled):
        session.run(None, feed, options)
    assert session.run(None, feed_of(min_length=0))[0].shape == (3, 14)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"max_length": 4}, "max_length should be over 4"),
        ({"num_beams": 0}, "num_beams should be positive"),
        ({"num_beams": 1 << 30}, "limit"),
        ({"num_return_sequences": 4}, "from 1 to num_beams"),
        ({"repetition_penalty": -1.0}, "repetition_penalty should be positive"),
        ({"input_ids": PROMPTS[:, :0]}, "some int32 tokens"),
        ({"vocab_mask": [1, 1]}, "broadcast"),
        ({"decoder_input_ids": PROMPTS}, "decoder_input_ids is not supported"),
    ],
)
def test_bad_settings_are_named(values, message, open_session):
    feed = beams(**values)
    with pytest.raises(sanderling.Error, match=f"'search'.*{message}"):
        open_session(search("BeamSearch", feed, decoder=gpt()), "cpu").run(None, feed)


def followed(op):
    """Two searches of three beams, with five of eight positions filled."""
    q, k, v = (normal(6, 1, 16) for _ in range(3))
    pasts = normal(6, 2, 8, 8), normal(6, 2, 8, 8), i32([5])
    sources = i32(np.random.default_rng(0).integers(0, 3, (2, 3, 8)))
    mask, bias = i32(np.arange(6) != np.arange(6)[:, None] % 4), normal(1, 2, 1, 6)
    if op == "MultiHeadAttention":
        return microsoft(op, q, k, v, None, mask, bias, *pasts, sources, outputs=3, num_heads=2)
    inputs = q, k, v, mask, bias, *pasts, i32([3]), sources, normal(48)
    return microsoft(op, *inputs, num_heads=2, past_present_share_buffer=1, outputs=3)


@pytest.mark.parametrize("op", ["MultiHeadAttention", "DecoderMaskedMultiHeadAttention"])
def test_cache_indirection(op, open_session, provider):
    node = followed(op)
    got, expected = open_session(node.model(), provider).run(None, node.feeds), node.expected()
    assert_close(got[0], expected[0])
    for present, wanted in zip(got[1:], expected[1:], strict=True):
        assert_close(present[:, :, :6], wanted[:, :, :6])


TOKENS = np.array([[1, 2, 3, 1, 2, 4, 1, 2], [5, 5, 5, 0, 3, 5, 5, 5]])


@table(
    {
        **{
            f"{n}-grams": microsoft("NGramRepeatBlock", TOKENS, normal(2, 7), ngram_size=n)
            for n in (1, 3, 4, 9)
        },
        "cross attention and its scores": microsoft(
            "DecoderMaskedMultiHeadAttention",
            normal(3, 1, 16),
            normal(3, 2, 5, 8),
            normal(3, 2, 5, 8),
            outputs=[0, 3],
            num_heads=2,
            output_qk=1,
        ).giving(np.float32),
    }
)
def test_operators_inside_searches(row, open_session, provider):
    row.check(open_session(row.model(), provider))


@pytest.mark.parametrize("both_ways", [0, 1])
def test_relative_position_bias(both_ways, open_session, provider):
    """ONNX Runtime has it only on CUDA."""
    buckets = 16 if both_ways else 32
    exact, ahead = buckets // 2, np.arange(200) - np.arange(150)[:, None]
    starts = [*range(1, exact), *np.ceil(np.geomspace(exact, 128, exact + 1)[:-1] - 1e-9)]
    bucket = np.searchsorted(starts, np.abs(ahead) if both_ways else -ahead, "right")
    bucket += both_ways * buckets * (ahead > 0)
    how = {"max_distance": 128, "is_bidirectional": both_ways}
    node = microsoft("RelativePositionBias", normal(32, 3), np.int64(150), np.int64(200), **how)
    node.equals(lambda x, *_: x.reshape(1, 3, 32)[:, :, bucket])
    node.check(open_session(node.model(), provider))
