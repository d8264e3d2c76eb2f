"""Small models whose next token is easy to tell, in the folders that exporters write."""

import collections
import json

import heddle
import numpy as np
import onnx
import pytest
import tokenizers

WORDS = ["<end>", "one", "two", "three", "four", "five", "six", "user:", "bot:"]
TEMPLATE = (
    "{% for m in messages %}{% if m.role != 'user' %}{{ raise_exception('users only') }}{% endif %}"
    "user: {{ m.content }} {% endfor %}{% if add_generation_prompt %}bot:{% endif %}"
)
CACHE = "float[b,1,past,1]"
# The likeliest token is the sum of all so far, modulo 7.
HEAD = """
    wide = Cast<to = 1>(input_ids) axes = Constant<value_ints = [1, 3]>()
    new = Unsqueeze(wide, axes)
    all = {all}
    two = Constant<value_int = 2>() sums = CumSum(all, two)
    count = Shape<start = 1>(input_ids) first = Neg(count) end = Constant<value_ints = [9999]>()
    along = Constant<value_ints = [2]>() own = Slice(sums, first, end, along)
    one = Constant<value_ints = [1]>() column = Squeeze(own, one) total = {total}
    seven = Constant<value_float = 7.0>() best = Mod<fmod = 1>(total, seven)
    words = Constant<value_floats = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]>()
    off = Sub(words, best) far = Abs(off) logits = Neg(far)
"""


def save(path, inputs, outputs, body):
    header = '<ir_version: 10, opset_import: ["" : 21]>'
    onnx.save(onnx.parser.parse_model(f"{header} g ({inputs}) => ({outputs}) {{ {body} }}"), path)


def save_decoder(path, past="", present="", encoded=False):
    inputs = "int64[b,n] input_ids" + (f', {CACHE} "{past}"' if past else "")
    outputs = "float[b,n,9] logits" + (f', float[b,1,t,1] "{present}"' if present else "")
    body = HEAD.format(
        all=f'Concat<axis = 2>("{past}", new)' if past else "Identity(new)",
        total="Add(column, encoder_hidden_states)" if encoded else "Identity(column)",
    )
    inputs += ", float[b,1,1] encoder_hidden_states" if encoded else ""
    save(path, inputs, outputs, body + (f'"{present}" = Identity(all)' if present else ""))


@pytest.fixture
def folder(tmp_path):
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<end>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(["<end>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    settings = {"eos_token_id": 0, "decoder_start_token_id": 0, "max_position_embeddings": 12}
    (tmp_path / "config.json").write_text(json.dumps(settings), "utf-8-sig")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    save_decoder(tmp_path / "model.onnx", "past_key_values.0.key", "present.0.key")
    return tmp_path


def text(pieces):
    return "".join(pieces).strip()


@pytest.mark.parametrize("form", ["state", "no cache", "two models"])
def test_each_form_of_decoder_gives_the_same_text(folder, form):
    if form == "no cache":
        save_decoder(folder / "model.onnx")
    if form == "two models":
        (folder / "model.onnx").rename(folder / "decoder_with_past_model.onnx")
        save_decoder(folder / "decoder_model.onnx", present="present.0.key")
    assert text(heddle.generate(folder, "one two", max_new_tokens=4)) == "three six five three"


def test_an_encoder_reads_the_prompt(folder):
    (folder / "model.onnx").unlink()
    names = "past_key_values.0.decoder.key", "present.0.decoder.key"
    save_decoder(folder / "decoder_model_merged.onnx", *names, encoded=True)
    body = """wide = Cast<to = 1>(input_ids) axis = Constant<value_ints = [1]>()
        sum = ReduceSum(wide, axis) hidden = Unsqueeze(sum, axis)"""
    save(folder / "encoder_model.onnx", "int64[b,n] input_ids", "float[b,1,1] hidden", body)
    generator = heddle.Generator(folder)
    assert text(generator("one two", max_new_tokens=3)) == "three six five"
    assert text(generator("one", max_new_tokens=3)) == "one two four"


def test_texts_that_share_a_generator_do_not_disturb_each_other(folder):
    generator = heddle.Generator(folder)
    first, second = (generator(prompt, max_new_tokens=3) for prompt in ("one two", "one one"))
    assert list(zip(first, second, strict=True)) == [
        (" three", " two"),
        (" six", " four"),
        (" five", " one"),
    ]


def test_it_ends_at_the_end_token_a_stop_or_the_models_limit(folder):
    generator = heddle.Generator(folder)
    assert text(generator("three four")) == ""
    assert "".join(generator("one two", stop=["ix fi", "never"])) == " three s"
    assert len(text(generator("one two")).split()) == 10
    with pytest.raises(heddle.Error, match="has 12 tokens, but max_position_embeddings is 12"):
        generator("one " * 12)


def test_messages_go_through_the_chat_template(folder):
    generator = heddle.Generator(folder)
    assert text(generator([{"role": "user", "content": "three"}], max_new_tokens=1)) == "four"
    with pytest.raises(heddle.Error, match="users only"):
        generator([{"role": "system", "content": "three"}])


def test_sampling_follows_the_logits_within_its_limits(folder):
    generator = heddle.Generator(folder)

    def draws(**options):
        pieces = (generator("three", max_new_tokens=1, seed=i, **options) for i in range(300))
        return collections.Counter(map(text, pieces))

    free = draws(temperature=1)
    assert free == draws(temperature=1) and len(free) > 4
    assert free["three"] / 300 == pytest.approx(1 / np.exp(-abs(np.arange(9) - 3)).sum(), abs=0.08)
    for limit in ({"top_k": 3}, {"top_p": 0.75}, {"min_p": 0.3}):
        assert draws(temperature=1, **limit).keys() == {"two", "three", "four"}
    with pytest.raises(heddle.Error, match="top_p is 0, but must be above 0"):
        generator("one", top_p=0)


def test_a_folder_says_what_it_lacks(folder):
    (folder / "model.onnx").unlink()
    with pytest.raises(heddle.Error, match=r"has no model\.onnx or decoder_model_merged\.onnx"):
        heddle.generate(folder, "one")
    (folder / "config.json").write_text("{")
    with pytest.raises(heddle.Error, match=r"config\.json: "):
        heddle.generate(folder, "one")
