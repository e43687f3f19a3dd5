"""Writes the tests' models into the folder that is given, and prints where the LiteRT library is."""

import sys
from pathlib import Path

import ai_edge_litert
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from attack.corpus import Part, rows
from attack.crate import INPUTS
from attack.network import Layer, fit
from attack.tflite import Writer, export

RANDOM = np.random.default_rng(1)


def chain(*steps: int | str, inputs: int = INPUTS, relu: bool = True) -> Writer:
    """A number is a dense layer of that width, and a name is an operator."""
    writer = Writer(inputs)
    for step in steps:
        if isinstance(step, str):
            writer.operator(step)
        else:
            weights, biases = (RANDOM.normal(0, 0.2, it).astype(np.float32) for it in ((writer.width, step), step))
            writer.dense(Layer(weights, biases), relu=relu and step != 3)
    return writer


def constant(chances: list[float], *operators: str) -> Writer:
    writer = Writer(INPUTS)
    writer.dense(Layer(np.zeros((INPUTS, 3), np.float32), np.array(chances, np.float32)), relu=False)
    for name in operators:
        writer.operator(name)
    return writer


def fitted(seed: int) -> bytes:
    """Each of the last three grams, in either of a value's windows, means one kind of attack."""
    random = np.random.default_rng(0)
    kinds = random.integers(0, 4, 15_000)
    values = [list(random.integers(0, 50, (2, 5), np.uint16)) for _ in kinds]
    for kind, windows in zip(kinds, values, strict=True):
        if kind < 3:
            windows[random.integers(2)][:2] = INPUTS - 3 + kind
    return export(fit(values, np.eye(4, 3, dtype=np.float32)[kinds], seed))


def models() -> dict[str, Writer]:
    unbiased = chain(5, 3, "LOGISTIC")
    unbiased.graph.operators[0].inputs[2] = -1
    custom = chain(3, "CUSTOM")
    custom.model.operatorCodes[1].customCode = "Homemade"
    integers = chain(3)
    integers.graph.tensors[0].type = schema.TensorType.INT8
    return {
        "linear": chain(3, "LOGISTIC"),
        "deep": chain(40, 17, 128, 3, "LOGISTIC"),
        "separate_relu": chain(8, "RELU", 3, "LOGISTIC", relu=False),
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
