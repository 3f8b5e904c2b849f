"""Earlier releases of Keras 3 write a functional model's mask into its graph, as operations beside the layers."""

from typing import Any

_OPERATIONS = "keras.src.ops.numpy"


def without_own_mask(entries: list[Any]) -> tuple[list[Any], set[str]]:
    """The other entries, and the names of the mask that the first layer declares. No token that is fed is masked."""
    match [entry for entry in entries if entry.get("module") != _OPERATIONS]:
        case [source, {"class_name": "Embedding", "config": {"mask_zero": True}}, *_]:
            masks = parts = _calls(entries, "NotEqual", {source["name"]}, [0], {})
        case [source, {"class_name": "Masking", "config": {"mask_value": value}}, *_]:
            parts = _calls(entries, "NotEqual", {source["name"]}, [value], {})
            masks = _calls(entries, "Any", parts, [], {"axis": -1, "keepdims": False})
        case _:
            return entries, set()
    return [entry for entry in entries if entry["name"] not in parts | masks], masks


def source_of(tensor: Any) -> str | None:
    """The layer or operation whose first output, at its first call, this is."""
    match tensor:
        case {"config": {"keras_history": [str(name), 0, 0]}}:
            return name
    return None


def _calls(entries: list[Any], kind: str, sources: set[str], more: list[Any], settings: dict[str, Any]) -> set[str]:
    """The operations of this kind that are called once, on one of the sources and then just these arguments."""
    names = set()
    for entry in entries:
        if (entry.get("module"), entry["class_name"]) != (_OPERATIONS, kind):
            continue
        match entry["inbound_nodes"]:
            case [{"args": [first, *rest], "kwargs": options}] if source_of(first) in sources and not options:
                if rest == more and settings.items() <= entry["config"].items():
                    names.add(entry["name"])
    return names
