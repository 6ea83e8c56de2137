"""Refusing numbers that YAML would silently read as other numbers."""

import re
from collections.abc import Iterator

import yaml

_OCTAL = re.compile(r"[-+]?0[0_]*[1-7][0-7_]+")
_BASE_60 = re.compile(r"[-+]?[1-9][\d_]*(:[0-5]?\d)+|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*")
_THOUSANDS, _DECIMAL_COMMA = re.compile(r"-?\d{1,3}(,\d{3})*"), re.compile(r"-?\d+,\d+")


def _nodes(root: yaml.Node) -> Iterator[yaml.Node]:
    seen, waiting = set(), [root]
    while waiting:
        if id(node := waiting.pop()) not in seen:  # an alias repeats a node
            seen.add(id(node))
            yield node
            if isinstance(node, yaml.MappingNode):
                waiting += [part for pair in node.value for part in pair]
            elif isinstance(node, yaml.SequenceNode):
                waiting += node.value


def _has_commas_in_numbers(items: list[yaml.Node]) -> bool:
    """As in [1,500, 2,500], [0,5, 1,5] and [1,000], but not [32,128]."""
    words: list[str] = []
    end = None
    for item in items:
        is_joined = item.start_mark.index - 1 == end
        words.append(f"{words.pop()},{item.value}" if is_joined else str(item.value))
        end = item.end_mark.index
    if len(words) == len(items) or (len(words) == 1 and not re.search(r",0\d", words[0])):
        return False
    return any(all(map(form.fullmatch, words)) for form in (_THOUSANDS, _DECIMAL_COMMA))


def _doubt(node: yaml.Node) -> str | None:
    if isinstance(node, yaml.SequenceNode) and _has_commas_in_numbers(node.value):
        return "commas would split this list's numbers. Write them as in [1500, 0.5]"
    if isinstance(node, yaml.ScalarNode) and not node.style:
        if _OCTAL.fullmatch(node.value):
            return f"{node.value} would be read as octal. Drop the leading zero, or quote it"
        if _BASE_60.fullmatch(node.value):
            return f"{node.value} would be read in base 60. Write one number, or quote it as text"
    return None


def refuse_misread_numbers(text: str | bytes) -> None:
    """Raises `ValueError`, naming the line."""
    root = yaml.compose(text, yaml.SafeLoader)
    for node in _nodes(root) if root else ():
        if doubt := _doubt(node):
            raise ValueError(f"on line {node.start_mark.line + 1}, {doubt}.")
