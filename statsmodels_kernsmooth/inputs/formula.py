"""Parse a formula into a response, smooths and linear terms. ``s`` is syntax and is never run."""

from __future__ import annotations

import ast
import re
import tokenize
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from keyword import iskeyword

import patsy
from patsy.infix_parser import ParseNode
from patsy.parse_formula import parse_formula
from patsy.tokens import python_tokenize

from ..kernels import Kernel

SMOOTH_OPTIONS = ("bw", "kernel", "degree", "period", "span")
# Signs that other formula languages use, and that patsy leaves to Python, which works on bits.
_BITWISE = {
    ast.BitOr: "Fixed effects follow one | at the end. For Python's or, write I(a | b).",
    ast.BitAnd: "For an interaction write a:b, and for Python's and write I(a & b).",
    ast.BitXor: "For a power write I(x ** 2), and for Python's exclusive or write I(a ^ b).",
}


@dataclass(frozen=True)
class ParsedSmooth:
    """The variables of one ``s()``, and its own options; see `Smooth` for the rest."""

    variables: list[ast.expr]
    options: dict[str, object] = field(default_factory=dict)
    by: list[ast.expr] = field(default_factory=list)
    has_baseline: bool = True

    @property
    def code(self) -> str:
        """The variables, as they are written."""
        return ", ".join(map(ast.unparse, self.variables))


@dataclass(frozen=True)
class ParsedFormula:
    """A formula's parts. Each linear term is the code of the factors that it multiplies."""

    response: ast.expr | None
    smooths: list[ParsedSmooth]
    linear: list[tuple[str, ...]]
    failures: ast.expr | None = None  # the second of two responses
    absorbed: list[ast.expr] = field(default_factory=list)  # the factors after a |


def _quoting_advice(code: str) -> str:
    if quoted := re.search("`([^`]+)`", code):
        return f"Backticks quote no name here: write Q({quoted[1]!r}) for {quoted[0]}."
    if reserved := next(filter(iskeyword, re.findall(r"\w+", code)), None):
        return f"Python reserves {reserved!r}. For a column of that name, write Q({reserved!r})."
    return 'Write a name with spaces or signs as Q("name").'


def syntax(code: str) -> ast.expr:
    """Parse one factor's code."""
    try:
        node = ast.parse(code, mode="eval").body
    except SyntaxError:
        raise ValueError(f"Cannot read {code!r} in the formula. {_quoting_advice(code)}") from None
    _check_operators(node, code)
    return node


def _check_operators(node: ast.AST, code: str, *, is_python: bool = False) -> None:
    """Refuse a bitwise operator, unless a call such as ``I()`` shows that Python is meant."""
    match node:
        case ast.BinOp(op=ast.BitXor(), right=ast.Constant()):  # a power, even inside I()
            is_python = False
        case ast.Call() | ast.Subscript() if not _is_call(node, "s"):
            is_python = True
    if isinstance(node, ast.BinOp) and not is_python and (advice := _BITWISE.get(type(node.op))):
        raise ValueError(f"{code!r} in the formula would be computed bit by bit. {advice}")
    for child in ast.iter_child_nodes(node):
        _check_operators(child, code, is_python=is_python)


def _terms(node: ParseNode) -> list[patsy.Term]:
    return patsy.ModelDesc.from_formula(ParseNode("~", None, [node], node.origin)).rhs_termlist


def _check_effect(node: ParseNode, formula: str) -> None:
    """Refuse arithmetic that patsy reads as an operation on terms, and that changes none."""
    for part in node.args:
        _check_effect(part, formula)
    is_binary = node.type in ("-", "**") and len(node.args) == 2
    if is_binary and _terms(node) == _terms(node.args[0]):
        raise ValueError(
            f"A {node.type} in {formula!r} has no effect, because it acts on terms and not on "
            "numbers. Write arithmetic inside I(), as in I(x - z) or I(x ** 2)."
        )


def _restore_names(node: ParseNode) -> None:
    """Keep ``inf`` and ``nan`` as names of columns, though patsy takes them for numbers."""
    if node.type == "NUMBER" and node.token.extra.isidentifier():
        node.type = "PYTHON_EXPR"
    for part in node.args:
        _restore_names(part)


def _describe(formula: str, takes_pair: bool) -> patsy.ModelDesc:
    """Return a formula's terms, if no part of it would be ignored."""
    try:
        tree = parse_formula(formula)
        _restore_names(tree)
        description = patsy.ModelDesc.from_formula(tree)
    except patsy.PatsyError as error:
        advice = f"\n{_quoting_advice(formula)}" if "`" in formula else ""
        raise ValueError(f"Cannot read the formula: {error}{advice}") from None
    *left, right = tree.args
    is_pair = takes_pair and len(description.lhs_termlist) == 2 and left[0].type == "+"
    if any(node.type != "PYTHON_EXPR" for node in (left[0].args if is_pair else left)):
        raise ValueError(
            f"{formula!r} must have one response. Write arithmetic inside I(), as in I(y - z)."
        )
    if patsy.INTERCEPT not in description.rhs_termlist:
        raise ValueError(
            f"{formula!r} removes the constant, but a smooth holds the constant, so there is none "
            "to remove. Drop the '- 1' or '+ 0'; to shift a variable, write I(x - 1)."
        )
    _check_effect(right, formula)
    return description


def _split_at_bar(formula: str) -> tuple[str, list[ast.expr]]:
    """Return the formula before a ``|`` that no bracket holds, and the fixed effects after it."""
    depth, bars = 0, []
    with suppress(patsy.PatsyError, tokenize.TokenError):  # patsy's parser names the fault
        for _, text, origin in python_tokenize(formula):
            depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
            bars += [origin.start] * (text == "|" and depth == 0)
    if not bars:
        return formula, []
    if len(bars) > 1 or "~" not in formula[: bars[0]]:
        raise ValueError(
            f"{formula!r} can have one |, before its fixed effects: 'y ~ s(x) | a + b'."
        )
    effects = formula[bars[0] + 1 :]
    terms = [] if "^" in effects else _describe(f"~ {effects}", False).rhs_termlist[1:]
    if not terms or any(len(term.factors) > 1 for term in terms):
        raise ValueError(
            f"List the fixed effects of {formula!r} with +, as in '| id + year'. For the pairs of "
            "two factors, make a column first, as with data.groupby(['a', 'b']).ngroup()."
        )
    return formula[: bars[0]], [unwrap_factor(syntax(term.factors[0].code))[0] for term in terms]


def _is_call(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def unwrap_factor(node: ast.expr) -> tuple[ast.expr, ast.expr | None]:
    """Return the argument of ``C(...)``, and the call with a placeholder in its place."""
    if not (isinstance(node, ast.Call) and _is_call(node, "C") and node.args):
        return node, None
    return node.args[0], ast.Call(node.func, [ast.Constant(None), *node.args[1:]], node.keywords)


def _smooth(call: ast.Call, namespace: Mapping[str, object]) -> ParsedSmooth:
    code = ast.unparse(call)
    if not call.args:
        raise ValueError(f"{code} needs a variable, as in s(x).")
    options, by = {}, []
    for keyword in call.keywords:
        if keyword.arg == "by":
            by.append(_multiplier(call, keyword.value))
            continue
        if keyword.arg not in SMOOTH_OPTIONS:
            raise TypeError(
                f"Unknown option {keyword.arg!r} in {code}. Use {', '.join(SMOOTH_OPTIONS)}, by."
            )
        try:
            value = patsy.EvalEnvironment([namespace]).eval(ast.unparse(keyword.value))
        except NameError as error:
            raise ValueError(f"Cannot evaluate {keyword.arg} in {code}: {error}.") from None
        # A kernel can be pickled, unlike the lambda that it may be made from.
        options[str(keyword.arg)] = Kernel.coerce(value) if keyword.arg == "kernel" else value
    return ParsedSmooth(list(call.args), options, by, has_baseline=not by)


def _multiplier(call: ast.Call, node: ast.expr) -> ast.expr:
    """Check what a smooth's ``by`` names."""
    code, moderator = ast.unparse(call), ast.unparse(call.args[0])
    if len(call.args) > 1:
        raise ValueError(f"A coefficient varies along one variable, but {code} has more.")
    if isinstance(node, ast.Constant | ast.List | ast.Tuple):
        raise ValueError(
            f"by must name one column, without quotes, but it is {ast.unparse(node)} in {code}. "
            f"For several, write s({moderator}, by=a) + s({moderator}, by=b)."
        )
    return node


def _joined(smooths: list[ParsedSmooth]) -> list[ParsedSmooth]:
    """Gather the smooths of a variable that has varying coefficients into one."""
    moderators = {smooth.code for smooth in smooths if smooth.by}
    joined: dict[str | int, ParsedSmooth] = {}
    for number, smooth in enumerate(smooths):
        key = smooth.code if smooth.code in moderators else number
        first = joined.get(key, ParsedSmooth(smooth.variables, has_baseline=False))
        for name in first.options.keys() & smooth.options.keys():
            if repr(first.options[name]) != repr(smooth.options[name]):
                raise ValueError(f"The smooths of {key} are one fit, so they take one {name}.")
        has_baseline, options = (
            first.has_baseline or smooth.has_baseline,
            first.options | smooth.options,
        )
        joined[key] = ParsedSmooth(smooth.variables, options, first.by + smooth.by, has_baseline)
    multipliers = [ast.unparse(node) for smooth in smooths for node in smooth.by]
    if repeated := next((code for code in multipliers if multipliers.count(code) > 1), None):
        raise ValueError(
            f"by={repeated} is in two smooths, which cannot both hold its average effect. Keep "
            f"one, and let the other variable interact linearly, as in w + w:{repeated}."
        )
    return list(joined.values())


def _check_constant_coefficients(parsed: ParsedFormula, formula: str) -> None:
    if any(smooth.by for smooth in parsed.smooths):
        raise ValueError(
            f"Only a regression takes by= inside s(), as {formula!r} has it. For a fit to each "
            "group, pass by= to the model."
        )


def parse(
    formula: str, namespace: Mapping[str, object], *, takes_pair: bool = False
) -> ParsedFormula:
    """Split a formula, evaluating the options of its smooths in `namespace`."""
    if not isinstance(formula, str):
        raise TypeError(f"The formula must be a string, not {type(formula).__name__}.")
    main, absorbed = _split_at_bar(formula)
    description = _describe(main, takes_pair)
    responses = [factor.code for term in description.lhs_termlist for factor in term.factors]
    smooths, linear = [], []
    for term in description.rhs_termlist:
        nodes = [syntax(factor.code) for factor in term.factors]
        calls = [part for node in nodes for part in ast.walk(node) if _is_call(part, "s")]
        if calls and (len(nodes) > 1 or calls != nodes):
            raise ValueError(
                f"s() cannot be nested or interacted, as it is in {term.name()}. Put the variables "
                "in one smooth, as in s(x, C(g)), or pass by=."
            )
        if calls:
            assert isinstance(calls[0], ast.Call)
            smooths.append(_smooth(calls[0], namespace))
        elif nodes:
            linear.append(tuple(factor.code for factor in term.factors))
    response, failures, *_ = *map(syntax, responses), None, None
    return ParsedFormula(response, _joined(smooths), linear, failures, absorbed)


def as_regression(
    parsed: ParsedFormula, formula: str, *, one_smooth: bool = False
) -> ParsedFormula:
    """Check a formula that has a response; with `one_smooth` it may have no other terms."""
    right = [":".join(term) for term in parsed.linear]
    if one_smooth:
        _check_constant_coefficients(parsed, formula)
    if parsed.response is None:
        raise ValueError(f"{formula!r} has no response. Write it as 'y ~ s(x)'.")
    if not parsed.smooths or (one_smooth and (right or len(parsed.smooths) > 1)):
        right = [ast.unparse(node) for s in parsed.smooths for node in s.variables] + right
        if one_smooth or not right:
            right = [f"s({', '.join(right) or 'x'})"]
        else:
            inside = next((i for i, term in enumerate(right) if not term.startswith("C(")), 0)
            right[inside] = f"s({right[inside]})"
        suggestion = f"{ast.unparse(parsed.response)} ~ {' + '.join(right)}"
        problem = "must have one s() and nothing else" if parsed.smooths else "has no smooth term"
        raise ValueError(f"{formula!r} {problem}. Did you mean {suggestion!r}?")
    return parsed


def _bare_smooths(parsed: ParsedFormula, formula: str) -> list[ParsedSmooth]:
    _check_constant_coefficients(parsed, formula)
    if any(len(term) > 1 for term in parsed.linear) or not (parsed.smooths or parsed.linear):
        raise ValueError(f"{formula!r} must list its variables with +, as in '~ x + z'.")
    return parsed.smooths + [ParsedSmooth([syntax(term[0])]) for term in parsed.linear]


def as_density(parsed: ParsedFormula, formula: str) -> ParsedFormula:
    """Gather all of a formula's variables into one smooth."""
    if parsed.response is not None:
        raise ValueError(
            f"A density has no response, but {formula!r} does. Write '~ x', or use conditional_kde."
        )
    smooths = _bare_smooths(parsed, formula)
    if len(smooths) > 1 and any(smooth.options for smooth in smooths):
        raise ValueError("A joint density has one smooth: write '~ s(x, z, bw=[a, b])'.")
    variables = [node for smooth in smooths for node in smooth.variables]
    return ParsedFormula(None, [ParsedSmooth(variables, smooths[0].options)], [])


def as_classifier(parsed: ParsedFormula, formula: str) -> ParsedFormula:
    """Make each feature a smooth of its own."""
    smooths = _bare_smooths(parsed, formula)
    if parsed.response is None or any(len(smooth.variables) > 1 for smooth in smooths):
        raise ValueError(
            f"Write {formula!r} with one feature a term: 'label ~ s(a) + s(b) + C(c)'."
        )
    return ParsedFormula(parsed.response, smooths, [])
