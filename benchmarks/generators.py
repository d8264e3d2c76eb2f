"""Each engine as a greedy decoder that keeps its key-value cache in the best way that it has."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

CAPACITY = 2304  # The positions of a peer's cache.
Prompts = Sequence[Sequence[int]]


class Decoder(Protocol):
    def start(self, prompts: Prompts) -> None:
        """Forgets all else, reads the prompts, and chooses a token to follow each."""

    def step(self) -> None:
        """Reads the tokens that it last chose, and chooses the next."""


class Heddle:
    def __init__(self, compiled: Path, threads: int):
        import heddle

        self._model = heddle.load(compiled, threads=threads, map=True)
        self._context = self._model.context()

    def start(self, prompts: Prompts) -> None:
        longest = max(map(len, prompts))
        self._mask = np.array([np.arange(longest) >= longest - len(p) for p in prompts], np.int64)
        self._context.reset()
        contexts = [self._context, *(self._context.fork() for _ in prompts[1:])]
        logits = [
            context(np.array([prompt]), np.ones((1, len(prompt)), np.int64))
            for context, prompt in zip(contexts, prompts, strict=True)
        ]
        for other in contexts[1:]:
            self._context.join(other)
        self._tokens = np.concatenate(logits).argmax(-1)

    def step(self) -> None:
        self._mask = np.hstack([self._mask, np.ones_like(self._tokens)])
        self._tokens = self._context(self._tokens, self._mask).argmax(-1)


class GenAi:
    def __init__(self, folder: Path, threads: int):
        import onnxruntime_genai

        self._library = onnxruntime_genai
        config = onnxruntime_genai.Config(str(folder))
        options = f'{{"session_options": {{"intra_op_num_threads": {threads}}}}}'
        config.overlay(f'{{"model": {{"pad_token_id": 0, "decoder": {options}}}}}')
        self._model = onnxruntime_genai.Model(config)

    def start(self, prompts: Prompts) -> None:
        longest = max(map(len, prompts))
        length = longest + 128
        parameters = self._library.GeneratorParams(self._model)
        parameters.set_search_options(batch_size=len(prompts), min_length=length, max_length=length)
        self._generator = self._library.Generator(self._model, parameters)
        padded = [np.pad(prompt, (0, longest - len(prompt))) for prompt in prompts]
        self._generator.append_tokens(np.array(padded, np.int32))
        self.step()

    def step(self) -> None:
        self._generator.generate_next_token()


class LlamaCpp:
    def __init__(self, file: Path, threads: int):
        import llama_cpp

        logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
        self._library = llama_cpp
        self._llama = llama_cpp.llama_model_load_from_file(
            bytes(file), llama_cpp.llama_model_default_params()
        )
        self._words = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self._llama))
        self._batch = llama_cpp.llama_batch_init(CAPACITY, 0, 1)
        self._threads = threads
        self._contexts: dict[int, object] = {}

    def __del__(self) -> None:
        for context in self._contexts.values():
            self._library.llama_free(context)
        self._library.llama_model_free(self._llama)

    def start(self, prompts: Prompts) -> None:
        if len(prompts) not in self._contexts:
            options = self._library.llama_context_default_params()
            options.n_ctx, options.n_batch = CAPACITY * min(len(prompts), 3), CAPACITY
            options.n_seq_max = len(prompts)
            options.n_threads = options.n_threads_batch = self._threads
            self._contexts[len(prompts)] = self._library.llama_init_from_model(self._llama, options)
        self._context = self._contexts[len(prompts)]
        self._library.llama_memory_clear(self._library.llama_get_memory(self._context), False)
        self._lengths = [0] * len(prompts)
        self._decode(prompts)

    def step(self) -> None:
        self._decode([[token] for token in self._tokens])

    def _decode(self, texts: Prompts) -> None:
        batch, ends = self._batch, []
        batch.n_tokens = 0
        for sequence, tokens in enumerate(texts):
            for i, token in enumerate(tokens, batch.n_tokens):
                batch.token[i], batch.pos[i], batch.logits[i] = token, self._lengths[sequence], 0
                batch.n_seq_id[i], batch.seq_id[i][0] = 1, sequence
                self._lengths[sequence] += 1
            batch.n_tokens += len(tokens)
            ends.append(batch.n_tokens - 1)
            batch.logits[ends[-1]] = 1
        if status := self._library.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode gave {status}")
        rows = (self._library.llama_get_logits_ith(self._context, end) for end in ends)
        self._tokens = [int(np.ctypeslib.as_array(row, [self._words]).argmax()) for row in rows]
