"""What ONNX's own cases leave out of opsets 28 and 29, against its reference implementation."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from small_models import assert_same, floats, normal, one_node

import sanderling

WITH_CODEBOOKS = [name for name in GGUF_FORMATS if name[5:8] in ("iq1", "iq2", "iq3")]
SIXES = [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn]


def reference(model, feed):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feed)


def packed(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    data = np.random.default_rng(size).integers(0, 256, 12 * size, np.uint8)
    return one_node("DequantizePacked", 29, data, format=name, shape=[4, 3 * elements])


@pytest.mark.parametrize("name", [name for name in GGUF_FORMATS if name not in WITH_CODEBOOKS])
@pytest.mark.slow_on_gpu
def test_packed_weights(name, open_session, provider):
    model, feed = packed(name)
    assert_same(open_session(model, provider).run(None, feed), reference(model, feed), 1e-5)


def test_formats_with_codebooks_are_refused(open_session):
    for name in WITH_CODEBOOKS:
        model, feed = packed(name)
        with pytest.raises(sanderling.Unsupported, match=name):
            open_session(model, "cpu").run(None, feed)


@pytest.mark.parametrize(("radix", "size"), [(2, 1), (3, 5), (7, 11), (5, 27), (256, 7), (2, 62)])
@pytest.mark.parametrize("words", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.slow_on_gpu
def test_codes_are_packed_and_unpacked(radix, size, words, open_session, provider):
    codes = np.random.default_rng(size).integers(0, radix, (2, 131, 3), np.uint8)
    how = {"radix": radix, "group_size": size, "axis": 1}
    model, feed = one_node("Pack", 29, codes, output_type=words, **how)
    stored = open_session(model, provider).run(None, feed)
    assert_same(stored, reference(model, feed))
    model, feed = one_node("Unpack", 29, stored[0], np.int64(131), **how)
    assert_same(open_session(model, provider).run(None, feed), [codes])


@pytest.mark.parametrize(("op", "truth"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_precision_near_zero(op, truth, open_session, provider):
    x = np.float32(np.outer([-1, 1], np.geomspace(1e-30, 0.99, 2000)))
    model, feed = one_node(op, 29, x)
    np.testing.assert_allclose(open_session(model, provider).run(None, feed)[0], truth(x), 2e-6)
    model, feed = one_node(op, 29, np.float64(x))
    (y,) = open_session(model, "cpu").run(None, feed)
    np.testing.assert_allclose(y, truth(np.float64(x)), 2e-15)


@pytest.mark.slow_on_gpu
def test_long_prefixes_of_every_size(open_session, provider):
    x = normal(2, 5000) * 3 + np.linspace(-500, 500, 5000, dtype=np.float32)
    model, feed = one_node("LogCumSumExp", 29, x, axis=1)
    expected = np.logaddexp.accumulate(np.float64(x), 1).astype(np.float32)
    assert_same(open_session(model, provider).run(None, feed), [expected])


@pytest.mark.parametrize("rows", [1, 9])
def test_groups_of_few_rows_and_of_many(rows, open_session, provider):
    chosen = np.random.default_rng(0).integers(0, 4, (rows, 2))
    inputs = normal(rows, 5), normal(4, 3, 5), chosen, normal(4, 3)
    model, feed = one_node("GroupedMatMul", 29, *inputs, transB=1, fed=3)
    assert_same(open_session(model, provider).run(None, feed), reference(model, feed))


@pytest.mark.parametrize("dtype", SIXES)
def test_floats_of_six_bits(dtype, open_session):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x = np.append(np.arange(-32, 32, 1 / 64, dtype=np.float32), floats(1e9, -np.inf))
    model, feed = one_node("Cast", 28, x, to=element)
    (narrow,) = open_session(model, "cpu").run(None, feed)
    assert narrow.dtype == dtype
    assert narrow.tobytes() == x.astype(dtype).tobytes()

    model, feed = one_node("QuantizeLinear", 28, x, np.float32(2), output_dtype=element)
    assert_same(
        [np.float32(*open_session(model, "cpu").run(None, feed))],
        [np.float32((x / 2).astype(dtype))],
    )

    # Four lie in three bytes, and a large weight is read from the file only when it is needed.
    for weight in narrow[2000:2007], np.tile(narrow, 50)[1:]:
        model, _ = one_node("DequantizeLinear", 28, weight, np.float32(2), fed=0)
        assert_same(open_session(model, "cpu").run(None, {}), [np.float32(weight) * 2])
    codes = narrow[2000:2007].view(np.uint8)
    listed = onnx.TensorProto(name="x0", dims=[7], data_type=element, int32_data=codes)
    model.graph.initializer[0].CopyFrom(listed)
    expected = np.float32(numpy_helper.to_array(listed)) * 2
    assert_same(open_session(model, "cpu").run(None, {}), [expected])
