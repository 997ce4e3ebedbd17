import numpy as np
import onnx
import pytest
from harness import assay, parse, read_tensor, refusal

# Adding the mask to the joined cache fails unless their lengths agree.
DECODER = """decoder (int64[batch, new] input_ids, int64[batch, "{total}"] attention_mask,
                     int64[batch, new] position_ids, float[batch, 2, past_length, 1] past_key_0,
                     bool[1] use_cache_branch) => (float y)
    <float[5, 1] table = {{1, 2, 3, 4, 5}}, int64[1] one = {{1}}, int64[2] outer = {{1, 3}}> {{
    words = Gather(table, input_ids)
    places = Gather(table, position_ids)
    token = Add(words, places)
    head = Unsqueeze(token, one)
    heads = Concat<axis = 1>(head, head)
    keys = Concat<axis = 2>(past_key_0, heads)
    visible = Cast<to = 1>(attention_mask)
    spread = Unsqueeze(visible, outer)
    scores = Add(keys, spread)
    y = ReduceSum<keepdims = 0>(scores)
}}"""


@pytest.fixture
def seeded(tmp_path):
    """Gives the seeded inputs of a model by name, after running the whole of it."""

    def run(model, *flags, command=assay, **sizes):
        model = parse(model) if isinstance(model, str) else model
        onnx.save(model, tmp_path / "m.onnx")
        names = [value.name for value in (*model.graph.input, *model.graph.output)]
        flags = [*flags, *(f"--dim={name}={size}" for name, size in sizes.items()), *(f"--output={n}" for n in names)]
        printed = command("run", tmp_path / "m.onnx", "--seed", 1, "--out", tmp_path / "out", *flags)
        if command is refusal:
            return printed
        return {name: read_tensor(tmp_path / f"out/output_{i}.pb") for i, name in enumerate(names)}

    return run


@pytest.mark.parametrize("total", ["past_length + new", "past_length + 1", "total_length", "past_length+new"])
def test_a_decoders_mask_and_positions_fit_its_cache(seeded, total):
    inputs = seeded(DECODER.format(total=total), batch=2, new=3, past_length=2)
    assert inputs["attention_mask"].tolist() == [[1] * 5] * 2
    assert inputs["position_ids"].tolist() == [[2, 3, 4]] * 2
    assert inputs["use_cache_branch"].tolist() == [True]


def test_a_decoder_needs_no_sizes(seeded):
    inputs = seeded(DECODER.format(total="total_length"))
    assert inputs["attention_mask"].shape == (1, 2) and inputs["position_ids"].tolist() == [[1]]


def test_the_past_follows_from_the_total(seeded):
    inputs = seeded(DECODER.format(total="total_length"), total_length=4, new=4)
    assert inputs["past_key_0"].shape == (1, 2, 0, 1) and inputs["use_cache_branch"].tolist() == [False]
    assert inputs["position_ids"].tolist() == [[0, 1, 2, 3]]


def test_given_tokens_settle_the_other_inputs(seeded, tmp_path):
    np.save(tmp_path / "ids.npy", np.array([[4, 0, 2]]))
    inputs = seeded(DECODER.format(total="total_length"), f"--input=input_ids={tmp_path}/ids.npy")
    assert inputs["position_ids"].tolist() == [[1, 2, 3]] and inputs["attention_mask"].shape == (1, 4)


def test_sizes_that_cannot_fit_are_refused_with_the_flag_to_give(seeded):
    model = DECODER.format(total="total_length")
    assert '--dim "past_length=SIZE"' in seeded(model, command=refusal, total_length=2, new=3)
    assert "position 5 exceeds the model's table of 5" in seeded(model, command=refusal, past_length=5)
    assert '--dim "heads=SIZE"' in seeded(model.replace("batch, 2,", "batch, heads,"), command=refusal)


def test_a_failed_run_names_the_sizes_that_were_guessed(seeded):
    model = "g (float[batch, width] x, float[3, 2] w) => (float[batch, 2] y) { y = MatMul(x, w) }"
    assert "size 1 for 'width': give another with --dim" in seeded(model, command=refusal, batch=2)
    assert "--dim" not in seeded(model, command=refusal, batch=2, width=4)


def test_a_cache_has_the_sizes_of_what_it_is_joined_with_and_an_unread_one_needs_none(seeded):
    model = """g (int64[1, 1] input_ids, float[1, 2, 1, 3] fresh, float[1, heads, past, size] past_key,
                  float[1, 2, past, unread] past_value) => (float[1, 2, all, 3] y) {
        y = Concat<axis = 2>(past_key, fresh)
    }"""
    assert seeded(model, past=4)["past_key"].shape == (1, 2, 4, 3)


@pytest.mark.parametrize(
    ("name", "size"), [("2*n - 1", 5), ("n + m + 4", 8), ("n-grams", 1), ("a + b", 1), ("n / 3", 1)]
)
def test_a_dimension_that_spells_a_sum_is_worked_out(seeded, name, size):
    model = f'g (float[n] x, float["{name}"] z) => (float[n] y) {{ y = Neg(x) }}'
    assert seeded(model, n=3)["z"].shape == (size,)


def test_a_caches_head_size_follows_from_its_attention(seeded):
    source = """g (int64[1, new] input_ids, float[1, 2, before, size] k, float[1, 2, before, size] v)
        => (float[1, new, 6] y) <float[2, 6] table = {1, 2, 3, 4, 5, 6, 6, 5, 4, 3, 2, 1}> {
        x = Gather(table, input_ids)
        y, all_k, all_v = Attention<q_num_heads = 2, kv_num_heads = 2>(x, x, x, "", k, v)
    }"""
    assert seeded(parse(source, 23), before=4)["k"].shape == (1, 2, 4, 3)


def test_an_index_stays_within_its_table_after_it_has_been_moved(seeded):
    model = """g (int32[50] i) => (float[100] y) <int8[3] codes = {1, 2, 3}, float scale = {0.5}> {
        table = DequantizeLinear(codes, scale)
        wide = Cast<to = 7>(i)
        twice = Concat<axis = 0>(wide, wide)
        y = Gather(table, twice)
    }"""
    assert set(seeded(model)["i"]) == {0, 1, 2}


@pytest.mark.parametrize(("length", "sizes", "total"), [("before", {"before": 4}, 7), (16, {}, 3)])
def test_the_lengths_that_an_attention_is_told_fit_its_cache(seeded, length, sizes, total):
    source = f"""g (float[1, new, 8] x, float[1, 1, {length}, 8] k, float[1, 1, {length}, 8] v,
        int32[1] last, int32 all) => (float[1, new, 8] y) {{
        y, all_k, all_v = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(x, x, x, k, v, last, all)
    }}"""
    inputs = seeded(parse(source, header=', "com.microsoft": 1'), new=3, **sizes)
    assert (inputs["last"].tolist(), inputs["all"].tolist()) == ([total - 1], total)


def test_a_sliding_cache_holds_its_window_beside_a_cache_that_grows(seeded):
    source = """g (float[1, new, 8] x, float[1, 1, past_window, 8] near, float[1, 1, past_length, 8] far,
        int32[1] last, int32 all) => (float[1, new, 8] z) {
        y, k, v = com.microsoft.GroupQueryAttention
            <num_heads = 1, kv_num_heads = 1, local_window_size = 4, sliding_window_cache = 1>
            (x, x, x, near, near, last, all)
        z, all_k, all_v = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>
            (y, y, y, far, far, last, all)
    }"""
    inputs = seeded(parse(source, header=', "com.microsoft": 1'), new=3, past_length=6)
    assert (inputs["near"].shape, inputs["last"].tolist(), inputs["all"].tolist()) == ((1, 1, 4, 8), [8], 9)


@pytest.mark.parametrize(("capacity", "rows"), [("past_room", 3), (16, 16)])
@pytest.mark.parametrize(
    ("halves", "node"),
    [
        ("", 'MultiHeadAttention<num_heads = 2>(x, x, x, "", "", "", buffer, buffer, used)'),
        ("2,", 'Attention<num_heads = 2, past_present_share_buffer = 1>(x, w, "", "", buffer, "", used)'),
    ],
)
def test_a_buffer_that_past_and_present_share_has_room_for_the_new_tokens(seeded, capacity, rows, halves, node):
    source = f"""g (float[1, new, 8] x, float[8, 24] w, float[{halves} 1, 2, {capacity}, size] buffer, int32[1] used)
        => (float[1, new, 8] y) {{ y = com.microsoft.{node} }}"""
    inputs = seeded(parse(source, header=', "com.microsoft": 1'), new=3)
    assert (inputs["buffer"].shape[-2:], inputs["used"].tolist()) == ((rows, 4), [0])
