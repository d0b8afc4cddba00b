"""Operators whose memory, and number of compiles, must follow the work that they are given."""

import numpy as np
import pytest
from small_models import check, floats, ints, normal, one_node, parse

import sanderling


def boxes(count, large):
    """Boxes of 10 pixels in an image of 64, of which every `large`-th covers it and more."""
    corners = np.random.default_rng(count).random((count, 2), np.float32) * 54
    regions = np.concatenate([corners, corners + 10], axis=1)
    regions[1::large] = (-3, 0, 70, 63)
    return regions


def pooling(kind, x, regions):
    images = np.arange(len(regions)) % len(x)
    if kind == "pool":
        regions = np.c_[np.float32(images), regions]
        return one_node("MaxRoiPool", 7, x, regions, fed=2, pooled_shape=[3, 4])
    size = {"output_height": 3, "output_width": 4}
    return one_node("RoiAlign", 16, x, regions, images, fed=3, mode=kind, **size)


@pytest.mark.parametrize("kind", ["avg", "max", "pool"])
def test_regions_of_mixed_sizes(kind, provider, open_session):
    x = normal(2, 3, 64, 64)
    flat, backward = floats(5, 5, 30, 5), floats(9, 9, 8, 8)
    session = open_session(pooling(kind, x, boxes(1, 9))[0], provider)
    for regions in [boxes(9, 9), boxes(40, 3), boxes(1, 9), boxes(0, 9), [flat, backward]]:
        check(session, *pooling(kind, x, np.float32(regions)))
    compiles = session.get_statistics().compiles
    check(session, *pooling(kind, x, boxes(23, 5)))
    assert session.get_statistics().compiles == compiles


@pytest.mark.parametrize("kind", ["avg", "max", "pool"])
def test_one_large_region_does_not_set_the_cost_of_all(kind, open_session):
    def memory(regions):
        model, feed = pooling(kind, normal(1, 3, 64, 64), regions)
        session = open_session(model, "cpu")
        session.run(None, feed)
        return session.get_statistics().plan_bytes

    mixed = boxes(200, 200)
    assert memory(mixed) < 3 * memory(mixed[2:])


def test_a_large_float16_region_is_summed_in_float32(provider, open_session):
    regions = np.float16([[0, 0, 64, 64]] + [[0, 0, 1, 1]] * 400)
    model, feed = pooling("avg", np.full((1, 2, 64, 64), 3, np.float16), regions)
    (y,) = open_session(model, provider).run(None, feed)
    np.testing.assert_allclose(y, 3, rtol=1e-3)


def test_a_region_past_the_limit_is_refused(open_session):
    model, feed = pooling("avg", normal(1, 1, 4, 4), floats([0, 0, 1e9, np.inf]))
    with pytest.raises(sanderling.Error, match="a region is so large"):
        open_session(model, "cpu").run(None, feed)


def test_what_lies_outside_an_image_is_zero_beside_infinite_pixels(provider, open_session):
    def answer(*arguments, **attributes):
        model, feed = one_node(*arguments, fed=3, **attributes)
        return open_session(model, provider).run(None, feed)[0].ravel().tolist()

    x = np.full((1, 1, 4, 4), np.inf, np.float32)
    assert answer("GridSample", 20, x, floats([[[-3, 0], [0, 3], [-1, 0]]])) == [0, 0, np.inf]
    regions = floats([9, 9, 11, 11], [0.75, 0.75, 1.75, 1.75], [0.75, 0.75, 3.75, 3.75])
    assert answer("RoiAlign", 16, x, regions, ints(0, 0, 0)) == [0, np.inf, np.inf]


def transform(session, x):
    (y,) = session.run(None, {"x": x})
    signal = np.float64(x) @ np.array([1, 1j])[: x.shape[-1]]
    wanted = np.fft.fft(signal)
    return np.linalg.norm(y @ np.array([1, 1j]) - wanted) / np.linalg.norm(wanted)


def fourier_model(length, parts, element="float"):
    shape = f"[B, {length}, {parts}]"
    return parse(f"g ({element}{shape} x) => ({element}[B, M, 2] y) {{ y = DFT(x) }}")


@pytest.mark.parametrize("parts", [1, 2])
def test_a_new_fourier_length_compiles_and_keeps_nothing(parts, provider, open_session):
    session = open_session(fourier_model("N", parts), provider)
    for length in [1200, 1201]:  # one with small factors, and a prime
        assert transform(session, normal(2, length, parts)) < 5e-7
    before = session.get_statistics()
    for length in [1025, 2048, 2 * 1009, 127 * 127, 9973]:
        assert transform(session, normal(3, length, parts)) < 5e-7
    after = session.get_statistics()
    assert after.compiles == before.compiles
    assert after.weight_bytes == before.weight_bytes


@pytest.mark.parametrize(
    ("element", "dtype", "error"), [("float", "f", 5e-7), ("double", "d", 2e-15)]
)
def test_fourier_transforms_are_accurate_at_every_length(element, dtype, error, open_session):
    session = open_session(fourier_model("N", 2, element), "cpu")
    for length in [*range(1, 300), 1021, 1024, 44100, 65537]:
        assert transform(session, normal(1, length, 2, dtype=dtype)) < error, length
    assert session.get_statistics().compiles <= 8


def test_compiling_again_keeps_no_second_table(open_session):
    model = parse("""g (float[1, 200, 1] x, int64[1] axes) => (float y) <int64 n = {200}> {
        window = HannWindow(n)
        column = Constant<value_ints = [1]>()
        weights = Unsqueeze(window, column)
        windowed = Mul(x, weights)
        spectrum = DFT(windowed)
        y = Unsqueeze(spectrum, axes)
    }""")
    session = open_session(model, "cpu")
    kept = set()
    for axis in range(4):
        session.run(None, {"x": normal(1, 200, 1), "axes": ints(axis)})
        kept.add(session.get_statistics().weight_bytes)
    assert session.get_statistics().compiles == 4
    assert len(kept) == 1


def test_multinomial_draws_each_row_by_its_own_chances(provider, open_session):
    model, _ = one_node("Multinomial", 22, normal(2, 3), sample_size=8000, seed=1.0)
    session = open_session(model, provider)
    for classes in [2, 7, 64, 1, 100]:
        chances = np.random.default_rng(classes).random((3, classes), np.float32) + 0.1
        chances[1, 1::2] = chances[2, :-1] = 0
        with np.errstate(divide="ignore"):
            (drawn,) = session.run(None, {"x0": np.log(chances)})
        shares = np.array([np.bincount(row, minlength=classes) for row in drawn]) / 8000
        wanted = chances / chances.sum(axis=1, keepdims=True)
        assert np.all(np.abs(shares - wanted) <= 4.5 * np.sqrt(wanted / 8000))


def test_multinomial_takes_memory_for_classes_plus_samples(open_session):
    model, feed = one_node("Multinomial", 22, normal(1, 5000), sample_size=5000)
    session = open_session(model, "cpu")
    session.run(None, feed)
    assert session.get_statistics().plan_bytes < 100 * (5000 + 5000)
