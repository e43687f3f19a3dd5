"""Writes the tests' models into the folder that is given, and prints where the LiteRT library is."""

import sys
from pathlib import Path

import ai_edge_litert
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from attack.corpus import Part, rows
from attack.crate import FIRST_OF_CONTEXT, INPUTS, OUTPUTS, Features
from attack.network import Layer, fit
from attack.tflite import Writer, export

INPUTS_OF_THREE_KINDS = 8192
RANDOM = np.random.default_rng(1)


def chain(*steps: int | str, inputs: int = INPUTS_OF_THREE_KINDS, relu: bool = True, quantised: int = 0) -> Writer:
    """A number is a dense layer of that width, and a name is an operator. The first few may be quantised."""
    writer = Writer(inputs)
    for position, step in enumerate(steps):
        if isinstance(step, str):
            writer.operator(step)
        else:
            weights, biases = (RANDOM.normal(0, 0.2, it).astype(np.float32) for it in ((writer.width, step), step))
            writer.dense(Layer(weights, biases), relu=relu and step not in (3, OUTPUTS), quantised=position < quantised)
    return writer


def constant(chances: list[float], *operators: str) -> Writer:
    writer = Writer(INPUTS_OF_THREE_KINDS)
    writer.dense(Layer(np.zeros((writer.width, 3), np.float32), np.array(chances, np.float32)), relu=False)
    for name in operators:
        writer.operator(name)
    return writer


def by_position() -> Writer:
    """Any change to the features of three kinds changes its outputs."""
    writer = Writer(INPUTS_OF_THREE_KINDS)
    weights = np.arange(INPUTS_OF_THREE_KINDS)[:, None] % np.array([7, 11, 13]) - np.array([3, 5, 6])
    writer.dense(Layer((weights / 32).astype(np.float32), np.zeros(3, np.float32)), relu=False)
    writer.operator("LOGISTIC")
    return writer


def fitted(seed: int) -> bytes:
    """Each of the last five grams, in either of a value's windows, means one kind of attack."""
    random = np.random.default_rng(0)
    kinds = random.integers(0, OUTPUTS + 1, 30_000)
    values = random.integers(0, 50, (len(kinds), 2, 5), np.uint16)
    for kind, windows in zip(kinds, values, strict=True):
        if kind < OUTPUTS:
            windows[random.integers(2)][:2] = FIRST_OF_CONTEXT - OUTPUTS + kind
    features = Features(
        values.ravel(), np.arange(0, values.size, 5), np.full(2 * len(kinds), 5), np.full(len(kinds), 2)
    )
    return export(fit(features, np.eye(OUTPUTS + 1, OUTPUTS, dtype=np.float32)[kinds], seed))


def models() -> dict[str, Writer]:
    unbiased = chain(6, 3, "LOGISTIC")
    unbiased.graph.operators[0].inputs[2] = -1
    custom = chain(3, "CUSTOM")
    custom.model.operatorCodes[1].customCode = "Homemade"
    integers = chain(3)
    integers.graph.tensors[0].type = schema.TensorType.INT8
    return {
        "linear": chain(3, "LOGISTIC"),
        "deep": chain(40, 17, 128, 3, "LOGISTIC"),
        "separate_relu": chain(8, "RELU", 3, "LOGISTIC", relu=False),
        "five_kinds": chain(20, OUTPUTS, "LOGISTIC", inputs=INPUTS),
        "quantised": chain(40, OUTPUTS, "LOGISTIC", inputs=INPUTS, quantised=1),
        "quantised_twice": chain(8, OUTPUTS, inputs=INPUTS, quantised=2),
        "quantised_of_three": chain(3, quantised=1),
        "three_of_five": chain(3, inputs=INPUTS),
        "by_position": by_position(),
        "unbiased": unbiased,
        "constant": constant([0.0, 0.25, 1.0]),
        "absolute": constant([0.0, -0.25, -1.0], "ABS"),
        "not_a_number": constant([-1.0, 0.0, 0.0], "SQRT"),
        "infinite": constant([np.inf, 0.0, 0.0]),
        "wide": chain(129, 3),
        "custom": custom,
        "integers": integers,
        "narrow_input": chain(3, inputs=100),
        "two_outputs": chain(2),
    }


if __name__ == "__main__":
    for name, writer in models().items():
        Path(sys.argv[1], name).write_bytes(writer.finish())
    for name, seed in {"fitted": 1, "fitted_again": 1, "fitted_otherwise": 2}.items():
        Path(sys.argv[1], name).write_bytes(fitted(seed))
    for part in Part:
        Path(sys.argv[1], part.name).write_text("\n".join(it.family for it in rows([part], 20, 20, seed=1)))
    print(Path(ai_edge_litert.__file__).with_name("libLiteRt.so"))
