"""Say what a file is when it is not a model that treeio reads, and how to get one that is."""

import re
from typing import Any

_SAVE_MODEL = 'save_model("model.json")'
_LEGACY = f"Load it in XGBoost 1.0 to 3.0 and call {_SAVE_MODEL}."
_DUMP = (
    "it is XGBoost's dump_model output, which lacks the base score and the objective, so it cannot be scored. "
    f"Ask for the file that {_SAVE_MODEL} writes."
)
_PICKLE = (
    "Unpickling can run any code, so treeio never does it. If you trust the file, unpickle it yourself "
    "and pass the object to treeio.from_model, or call its save_model."
)
_READS = (
    "treeio reads what save_model writes in XGBoost, LightGBM and CatBoost (as JSON), "
    "LightGBM's dump_model JSON, and .treeio files."
)
_EXPORT = "which treeio writes but does not read. Give the model that it was made from."

_SIGNATURES = [
    (rb"\s*\Z", "the file is empty. Get a fresh copy."),
    (rb"version https://git-lfs", "it is a Git LFS pointer, not the model. Run `git lfs pull` to fetch the model."),
    (rb"binf|.{137}\0{7}(reg|binary|multi|rank|count|survival):", f"it is XGBoost's legacy binary format. {_LEGACY}"),
    (
        rb"CONFIG-offset:",
        f"it is a memory snapshot from XGBoost 1.0 to 1.2. Restore it in that release and call {_SAVE_MODEL}.",
    ),
    (rb'\s*(booster\[\d+\]:|0:\[|0:leaf=|\[\s*"?\{\s*\\?"nodeid)', _DUMP),
    (rb"\x80[\x02-\x05]|c(copy_reg|copyreg|xgboost|lightgbm|sklearn)[\w.]*\n", f"it is a Python pickle. {_PICKLE}"),
    (rb"\x78[\x01\x5e\x9c\xda]", f"it is zlib data, most likely a compressed joblib pickle. {_PICKLE}"),
    (rb"CBM1", 'it is a CatBoost binary model. In CatBoost, call save_model("model.json", format="json").'),
    (rb"\x08[\x03-\x1f]\x12", f"it looks like ONNX, {_EXPORT}"),
    (rb"(--|/\*) Written by treeio", f"it is a model as source code, {_EXPORT}"),
    (rb"PK\x03\x04", "it is a zip archive. Unpack it and give the model file inside."),
    (rb"\xff\xfe|\xfe\xff", "it is UTF-16 text, as a Windows editor or shell writes it. Save it as UTF-8."),
    (rb"(?i)\s*<(!doctype html|html)", "it is a web page, perhaps saved in place of a download. Fetch the raw file."),
    (
        rb"PAR1|[^\n\0{\[]*[,;\t][^\n\0]*\n",
        "it looks like a table of data, where a model belongs. The model comes first.",
    ),
]


def explain_bytes(data: bytes) -> str:
    for signature, explanation in _SIGNATURES:
        if re.match(signature, data[:4096], re.DOTALL):
            return explanation
    return f"it is not a model: it starts with {data[:16]!r}. {_READS}"


def explain_document(document: dict[str, Any], encoding: str) -> str:
    if "nodeid" in document:
        return _DUMP
    keys = ", ".join(repr(key[:40]) for key in list(document)[:5])
    return f"it is {encoding} but not a model: its keys are {keys}. {_READS}"
