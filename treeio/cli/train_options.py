"""The training parameters as options. Each is `None` unless given, so that the trainer's own default holds."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import typer

from treeio.errors import InputError
from treeio.trainer.parameters import Parameters

TREES, LOSS = "Trees", "Loss"


def parameter(name: str, help: str, panel: str = TREES, metavar: str | None = None) -> Any:
    default = getattr(Parameters, name)
    shown = default is not None and str(default)
    return typer.Option(help=help, metavar=metavar, show_default=shown, rich_help_panel=panel)


def given_parameters(options: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters among a command's options, as `treeio.train` takes them."""
    given = {}
    for name in (field.name for field in fields(Parameters)):
        if (value := options[name]) not in (None, (), []):
            parse, example = _PARSERS.get(name, (None, None))
            try:
                given[name] = parse(value) if parse else value
            except ValueError:
                option = "--" + name.replace("_", "-")
                raise InputError(f"{option} is not in the right form. Write it like {option} {example}") from None
    return given


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def _pairs(texts: list[str], kind: type) -> dict[str, Any]:
    return {name: kind(value) for name, value in (text.rsplit("=", 1) for text in texts)}


_PARSERS: dict[str, tuple[Any, str]] = {
    "quantiles": (_numbers, "0.1,0.5,0.9"),
    "goss": (_numbers, "0.2,0.1"),
    "metrics": (lambda text: text.split(","), "auc,log_loss"),
    "monotone": (lambda texts: _pairs(texts, int), "price=-1"),
    "interactions": (lambda texts: [text.split(",") for text in texts], "age,income"),
    "class_weight": (lambda texts: "balanced" if "balanced" in texts else _pairs(texts, float), "fraud=20"),
}
