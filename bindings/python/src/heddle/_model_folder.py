"""What the files beside a language model say, as Optimum and ONNX Runtime GenAI write them."""

import datetime
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from heddle._error import Error

Messages = Sequence[Mapping[str, Any]]

_DECODERS = ("model.onnx", "decoder_model_merged.onnx", "decoder_model.onnx")


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        genai = self._read("genai_config.json")
        # The later of these has the last word.
        self.settings: dict[str, Any] = {
            name: value
            for part in (
                self._read("config.json"),
                genai.get("model", {}),
                genai.get("search", {}),
                self._read("generation_config.json"),
            )
            for name, value in part.items()
            if value is not None
        }

    def find_decoder(self) -> Path:
        named = self.settings.get("decoder", {}).get("filename")
        for name in [named] if named else _DECODERS:
            for path in (self.path / name, self.path / "onnx" / name):
                if path.is_file():
                    return path
        raise Error(f"{self.path}: the folder has no {named or ' or '.join(_DECODERS)}")

    def load_tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        if not (path := self.path / "tokenizer.json").is_file():
            raise Error(f"{self.path}: the folder has no tokenizer.json")
        try:
            tokenizer = Tokenizer.from_str(path.read_text("utf-8-sig"))
        except Exception as error:  # It raises nothing narrower.
            raise Error(f"{path}: {error}") from error
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def render(self, messages: Messages) -> str:
        """Applies the chat template, which then asks for the assistant's turn."""
        import jinja2.sandbox

        config = self._read("tokenizer_config.json")
        file = self.path / "chat_template.jinja"
        template = file.read_text("utf-8-sig") if file.is_file() else config.get("chat_template")
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}.get("default")
        if not template:
            raise Error(f"{self.path}: the folder has no chat template, so give the prompt as text")

        def refuse(reason: str) -> NoReturn:
            raise jinja2.TemplateError(reason)

        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda x, **more: json.dumps(x, ensure_ascii=False, **more)
        special = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token") and token
        }
        try:
            text: str = environment.from_string(template).render(
                special,
                messages=messages,
                add_generation_prompt=True,
                raise_exception=refuse,
                strftime_now=datetime.datetime.now().strftime,
            )
        except jinja2.TemplateError as error:
            raise Error(f"{self.path}: the chat template: {error}") from error
        return text

    def _read(self, name: str) -> Any:
        path = self.path / name
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise Error(f"{path}: {error}") from error
