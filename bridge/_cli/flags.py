"""The flags that every command that reads a model shares."""

from typing import Annotated

import typer

_READING, _MEANING = "How to read the model", "What it should compute"


def _flag(help: str, panel: str | None = None, metavar: str | None = None) -> object:
    return typer.Option(help=help, rich_help_panel=panel, metavar=metavar, show_default=False)


Models = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="MODEL", help=".pt, .pth, .ckpt, .safetensors, .npz, .onnx, .keras or .json", show_default=False
    ),
]
OneModel = Annotated[str | None, typer.Argument(metavar="MODEL", help="A model file.", show_default=False)]
Cell = Annotated[
    str | None,
    _flag("A cell in place of a file, like a=1,b=-1,U=1,threshold=0.5. It may have h0 too.", metavar="WEIGHTS"),
]
Language = Annotated[
    str | None,
    _flag("semi-dyck1 (the default), dyck1, anbn, anbncn, anb2n, shuffle2, or a .toml file.", _MEANING, "NAME"),
]
Readout = Annotated[
    str | None,
    _flag(
        "zero, accept, open, next, or classes:valid,incomplete,invalid in the order of the outputs. "
        "By default zero, accept or open, for 0, 1 or 2 outputs.",
        _MEANING,
        "NAME",
    ),
]
Softmax = Annotated[
    bool | None, _flag("Under the readout next, take a softmax of the outputs, not a sigmoid of each.", _MEANING)
]
Cutoff = Annotated[str | None, _flag("With --softmax, a token is predicted above this probability.", _MEANING, "P")]
Arithmetic = Annotated[str, _flag("real (the default), float64, float32, float16 or bfloat16.", _MEANING, "NAME")]
Activation = Annotated[str | None, _flag("relu or tanh, for an nn.RNN whose file does not say.", _READING, "NAME")]
HeadActivation = Annotated[
    str | None, _flag("relu or tanh, between the layers of a head whose file does not say.", _READING, "NAME")
]
Tokens = Annotated[
    str | None, _flag("One character for each input, in order. By default the language's letters.", _READING, "TEXT")
]
Start = Annotated[str | None, _flag("The token that is fed once before every string.", _READING, "TOKEN")]
End = Annotated[
    str | None,
    _flag("The token that ends a string: predicted under next, else fed before the readout.", _READING, "TOKEN"),
]
Encoding = Annotated[
    str | None, _flag("Each token's input vector if it is not one-hot, like '1;-1'.", _READING, "VECTORS")
]
Ignore = Annotated[list[str] | None, _flag("Leave out a tensor or a layer. May be repeated.", _READING, "NAME")]
Role = Annotated[
    list[str] | None,
    _flag("Say that a layer is the embedding, input or head. May be repeated.", _READING, "NAME=ROLE"),
]
Timeout = Annotated[float, typer.Option(help="The time limit for each model.", metavar="SECONDS")]
Device = Annotated[
    str, typer.Option(help="auto, cpu or cuda: where the search for failures runs. Proofs use the CPU.", metavar="NAME")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
