"""Writes a network as a standard .tflite file."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from attack.crate import Floats
from attack.network import Layer


class Writer:
    """A model in which each operator takes the output of the one before."""

    def __init__(self, inputs: int) -> None:
        self.graph = schema.SubGraphT()
        self.graph.tensors = []
        self.graph.operators = []
        self.model = schema.ModelT()
        self.model.version = 3
        self.model.description = "Whorl attack score: sqli, xss, rce, traversal, template"
        # By convention, the first buffer is empty and serves every tensor that is not a constant.
        self.model.subgraphs = [self.graph]
        self.model.operatorCodes = []
        self.model.buffers = [schema.BufferT()]
        self.width = inputs
        self.graph.inputs = self.graph.outputs = [self.tensor([1, inputs])]

    def dense(self, layer: Layer, relu: bool, quantised: bool = False) -> None:
        constants = [self.tensor(list(it.shape), it) for it in (layer.weights.T, layer.biases)]
        if quantised:
            self.quantise(self.graph.tensors[constants[0]], layer.weights.T)
        self.width = len(layer.biases)
        operator = self.operator("FULLY_CONNECTED", constants)
        operator.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
        operator.builtinOptions = schema.FullyConnectedOptionsT()
        if relu:
            operator.builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.RELU

    def quantise(self, tensor: Any, weights: Floats) -> None:
        """To 8 bits, with a scale for each output."""
        scales = np.maximum(np.abs(weights).max(axis=1), 1e-6) / 127
        tensor.type = schema.TensorType.INT8
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale = scales.tolist()
        tensor.quantization.zeroPoint = [0] * len(scales)
        self.model.buffers[tensor.buffer].data = np.rint(weights / scales[:, None]).astype("i1").ravel().view("u1")

    def operator(self, name: str, constants: list[int] | None = None) -> Any:
        code = schema.OperatorCodeT()
        operator = schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs = self.graph.outputs + (constants or [])
        self.graph.outputs = operator.outputs = [self.tensor([1, self.width])]
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return operator

    def tensor(self, shape: list[int], constant: Floats | None = None) -> int:
        tensor = schema.TensorT()
        tensor.shape = shape
        tensor.type = schema.TensorType.FLOAT32
        tensor.name = f"t{len(self.graph.tensors)}"
        if constant is not None:
            tensor.buffer = len(self.model.buffers)
            buffer = schema.BufferT()
            buffer.data = constant.astype("<f4").ravel().view("u1")
            self.model.buffers.append(buffer)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def finish(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def export(layers: list[Layer]) -> bytes:
    writer = Writer(len(layers[0].weights))
    for layer in layers:
        writer.dense(layer, relu=layer is not layers[-1], quantised=layer is layers[0])
    writer.operator("LOGISTIC")
    return writer.finish()
