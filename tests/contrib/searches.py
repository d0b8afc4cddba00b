"""Tiny decoders with random weights inside the search operators, named as ONNX Runtime needs."""

import numpy as np
import onnx.parser
from onnx import helper, numpy_helper
from single_node import MICROSOFT, model_of

VOCABULARY, WIDTH, HEADS, LAYERS = 80, 16, 2, 2
PAD, END, START, FIRST_TIME = 0, 10, 11, 17
HEAD = f"{HEADS}, length, {WIDTH // HEADS}"
LOGITS = f"float[rows, new, {VOCABULARY}] logits"
SHARING = "int32[1] past_sequence_length"
BEAMS = f"{SHARING}, int32[1] beam_width, int32[batch, beams, capacity] cache_indirection"
WHISPER_IDS = {
    "translate_token_id": 12,
    "transcribe_token_id": 13,
    "start_of_lm_token_id": 14,
    "no_timestamps_token_id": 16,
    "beginning_timestamp_token_id": FIRST_TIME,
}
COMMON = "input_ids max_length min_length"
MASKS = "repetition_penalty vocab_mask prefix_vocab_mask attention_mask"
BEAM_INPUTS = (
    f"{COMMON} num_beams num_return_sequences length_penalty {MASKS} decoder_input_ids "
    "logits_processor cross_qk_layer_head extra_decoding_ids temperature"
).split()
ONE_INPUTS = f"{COMMON} {MASKS} presence_mask seed".split()


def weights():
    random = np.random.default_rng(1)
    shapes = {"words": (VOCABULARY, WIDTH), "places": (64, WIDTH), "head": (WIDTH, VOCABULARY)}
    for layer in range(LAYERS):
        shapes |= {f"qkv{layer}": (WIDTH, 3 * WIDTH), f"bias{layer}": (3 * WIDTH,)}
        shapes |= {f"{part}{layer}": (WIDTH, WIDTH) for part in ("wq", "wk", "wv")}
    arrays = {name: random.standard_normal(shape, np.float32) / 2 for name, shape in shapes.items()}
    # Sequences then end at all lengths, and Whisper's text is a match for its timestamps.
    arrays["leaning"] = np.float32(2 * (np.arange(VOCABULARY) < END) + 3 * np.eye(VOCABULARY)[END])
    arrays["leaning"][PAD] = -30
    arrays["thirds"] = np.array([WIDTH] * 3)
    arrays["by_head"] = np.array([0, 0, HEADS, -1])
    return [numpy_helper.from_array(array, name) for name, array in arrays.items()]


def graph(inputs, outputs, lines):
    text = f"part ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {' '.join(lines)} }}"
    return onnx.parser.parse_graph(text)


def logits_of(x):
    return f"squashed = Tanh({x}) products = MatMul(squashed, head) logits = Add(products, leaning)"


def gpt(attention="Attention", more=""):
    """`more` are the inputs that a cache of fixed size needs."""
    tail = "".join(f", {declared.split()[-1]}" for declared in more.split(", int32") if more)
    settings = f"num_heads = {HEADS}" + (", past_present_share_buffer = 1" if more else "")
    settings += ", unidirectional = 1" if attention == "Attention" else ""
    lines = ["w = Gather(words, input_ids) p = Gather(places, position_ids) x0 = Add(w, p)"]
    for i in range(LAYERS):
        given = f"x{i}, qkv{i}, bias{i}, attention_mask, past_{i}" + (f', ""{tail}' if more else "")
        lines += [f"a{i}, present_{i} = {MICROSOFT}.{attention} <{settings}> ({given})"]
        lines += [f"x{i + 1} = Add(x{i}, a{i})"]
    pasts, presents = (
        [f"float[2, rows, {HEAD.replace('length', kind)}] {kind}_{i}" for i in range(LAYERS)]
        for kind in ("past", "present")
    )
    inputs = [f"int32[rows, new] {name}" for name in ("input_ids", "position_ids")]
    inputs += ["int32[rows, all] attention_mask", *pasts, *filter(None, [more])]
    return graph(inputs, [LOGITS, *presents], [*lines, logits_of(f"x{LAYERS}")])


def caches(tense, kind):
    shape = HEAD.replace("length", f"{tense}_{kind}")
    parts = [(part, i) for i in range(LAYERS) for part in ("key", "value")]
    return [f"float[rows, {shape}] {tense}_{part}_{kind}_{i}" for part, i in parts]


def layers(tokens, mask, tense, masked=False):
    """A decoder that reads its caches from the `tense` past or present."""
    lines = [f"x0 = Gather(words, {tokens})"]
    for i in range(LAYERS):
        past = f"past_key_self_{i}, past_value_self_{i}" if tense == "past" else '"", ""'
        keys = f"{tense}_key_cross_{i}, {tense}_value_cross_{i}"
        own = f"MultiHeadAttention <num_heads = {HEADS}, unidirectional = 1> "
        own += f'(q{i}, k{i}, v{i}, "", "", "", {past})'
        cross = f'MultiHeadAttention <num_heads = {HEADS}> (c{i}, {keys}, "", {mask})'
        scores = ""
        if masked:
            name = f"DecoderMaskedMultiHeadAttention <num_heads = {HEADS},"
            own = f'{name} past_present_share_buffer = 1> (all{i}, "", "", "", "", {past}, '
            own += "past_sequence_length, beam_width, cache_indirection)"
            cross = f"{name} output_qk = 1> (c{i}, {keys}, {mask})"
            scores = f', "", "", output_cross_qk_{i}'
        lines += [
            f"all{i} = MatMul(x{i}, qkv{i}) q{i}, k{i}, v{i} = Split <axis = 2> (all{i}, thirds)",
            f"a{i}, present_key_self_{i}, present_value_self_{i} = {MICROSOFT}.{own}",
            f"y{i} = Add(x{i}, a{i}) c{i} = MatMul(y{i}, wq{i})",
            f"b{i}{scores} = {MICROSOFT}.{cross} x{i + 1} = Add(y{i}, b{i})",
        ]
    return [*lines, logits_of(f"x{LAYERS}")]


def encoder_and_decoder(kind, *, decodes=True, masked=False, cross_qk=False):
    """The attributes of a T5 or a Whisper. An encoder that `decodes` gives the first logits."""
    if kind == "t5":
        mask, masks = "encoder_attention_mask", ["int32[rows, frames] encoder_attention_mask"]
        inputs = ["int32[rows, frames] encoder_input_ids", *masks]
        lines = ["encoder_hidden_states = Gather(words, encoder_input_ids)"]
    else:
        mask, masks = '""', []
        inputs = [f"float[rows, {WIDTH}, frames] encoder_input_ids"]
        lines = ["encoder_hidden_states = Transpose <perm = [0, 2, 1]> (encoder_input_ids)"]
    for i in range(LAYERS):
        for part in "key", "value":
            lines += [
                f"{part}{i} = MatMul(encoder_hidden_states, w{part[0]}{i})",
                f"{part}s{i} = Reshape({part}{i}, by_head)",
                f"present_{part}_cross_{i} = Transpose <perm = [0, 2, 1, 3]> ({part}s{i})",
            ]
    outputs = caches("present", "cross")
    if decodes:
        inputs += ["int32[rows, new] decoder_input_ids"]
        hidden = f"float[rows, frames, {WIDTH}] encoder_hidden_states"
        outputs = [LOGITS, hidden, *caches("present", "self"), *outputs]
        lines += layers("decoder_input_ids", mask, "present")
    pasts = [*caches("past", "self"), *caches("past", "cross"), *[BEAMS] * masked]
    scores = [f"float[rows, {HEADS}, 1, frames] output_cross_qk_{i}" for i in range(LAYERS)]
    decoder = graph(
        ["int32[rows, 1] input_ids", *masks, *pasts],
        [LOGITS, *caches("present", "self"), *scores * cross_qk],
        layers("input_ids", mask, "past", masked),
    )
    return {
        "encoder": graph(inputs, outputs, lines),
        "decoder": decoder,
        "model_type": 1 if kind == "t5" else 2,
        "decoder_start_token_id": START,
    } | ({"decoder_output_cross_qk": 1} if cross_qk else {})


def search(op, feed, outputs=("sequences",), **attributes):
    """A model that takes what `feed` has. An output that is not wanted is empty."""
    order = BEAM_INPUTS if "Beam" in op else ONE_INPUTS
    inputs = [name if name in feed else "" for name in order]
    while not inputs[-1]:
        inputs.pop()
    attributes = {"eos_token_id": END, "pad_token_id": PAD} | attributes
    node = helper.make_node(op, inputs, outputs, "search", domain=MICROSOFT, **attributes)
    shared = weights()
    if op == "WhisperBeamSearch":  # ONNX Runtime mixes up what its two subgraphs take from outside.
        for attribute in node.attribute:
            if attribute.HasField("g"):
                attribute.g.initializer.extend(shared)
        shared = []
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            [None] * x.ndim if x.ndim > 1 else x.shape,
        )
        for name, x in feed.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
    return model_of(helper.make_graph([node], "search", declared, results, shared))
