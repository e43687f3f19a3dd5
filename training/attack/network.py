"""Fits the dense network. A value's output is the highest of its windows', here as in the crate."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array  # type: ignore[import-untyped]

from attack.crate import FIRST_OF_CONTEXT, FIRST_OF_SIGNATURE, INPUTS, OUTPUTS, Features, Floats, Indices

WIDTHS = (INPUTS, 32, 16, OUTPUTS)
EPOCHS = 4
BATCH_VALUES = 512
LEARNING_RATE = 0.006
WEIGHT_DECAY = 0.25
# Leaving out grams at random makes the network spread its evidence, which helps on forms that it has not seen.
GRAM_DROPOUT = 0.1
# Some values are shown by their signature alone, or the network would learn words by heart and ignore structure.
TEXT_DROPOUT = 0.4
# Nearly all real values are benign, so a false alarm costs more than a miss.
BENIGN_WEIGHT = 3.0


@dataclass(frozen=True)
class Layer:
    weights: Floats  # A row for each input.
    biases: Floats


def fit(features: Features, labels: Floats, seed: int) -> list[Layer]:
    """With AdamW, at a rate that falls to zero."""
    random = np.random.default_rng(seed)
    layers = [
        Layer(
            random.normal(0, 0.01 if inputs == INPUTS else (2 / inputs) ** 0.5, (inputs, outputs)).astype(np.float32),
            np.zeros(outputs, np.float32),
        )
        for inputs, outputs in zip(WIDTHS, WIDTHS[1:], strict=False)
    ]
    parameters = [it for layer in layers for it in (layer.weights, layer.biases)]
    means = [np.zeros_like(it) for it in parameters]
    squares = [np.zeros_like(it) for it in parameters]
    first_windows = np.cumsum(features.counts) - features.counts
    rated = np.flatnonzero(features.counts)
    per_epoch = max(1, len(rated) // BATCH_VALUES)
    batches = [batch for _ in range(EPOCHS) for batch in np.array_split(random.permutation(rated), per_epoch)]
    for step, batch in enumerate(batches, 1):
        rate = LEARNING_RATE * (1 - step / len(batches))
        counts = features.counts[batch]
        inputs = with_dropout(features, ranges(first_windows[batch], counts), counts, random)
        slopes = gradients(layers, inputs, counts, labels[batch])
        for parameter, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            # The tiny terms keep the numbers from becoming subnormal, which is slow.
            mean += 0.1 * (slope - mean) + 1e-20
            square += 0.001 * (slope * slope - square) + 1e-20
            parameter *= 1 - rate * WEIGHT_DECAY
            parameter -= rate / (1 - 0.9**step) * mean / (np.sqrt(square / (1 - 0.999**step)) + 1e-5)
    return layers


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """All of them, one after another."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def with_dropout(features: Features, windows: Indices, counts: Indices, random: np.random.Generator) -> csr_array:
    """A row of inputs for each window."""
    lengths = features.lengths[windows]
    grams = features.numbers[ranges(features.starts[windows], lengths)]
    shows_text = np.repeat(np.repeat(random.random(len(counts)) >= TEXT_DROPOUT, counts), lengths)
    kept = (random.random(len(grams), np.float32) >= GRAM_DROPOUT) & (shows_text | (grams >= FIRST_OF_SIGNATURE))
    amounts = kept * np.float32(1 / (1 - GRAM_DROPOUT))
    amounts[grams >= FIRST_OF_CONTEXT] = 1
    ends = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    return csr_array((amounts, grams.astype(np.int32), ends), shape=(len(windows), INPUTS))


def gradients(layers: list[Layer], inputs: csr_array, counts: Indices, labels: Floats) -> list[Floats]:
    """Those of the cross-entropy, for each layer's weights and then its biases."""
    outputs = [inputs @ layers[0].weights + layers[0].biases]
    for layer in layers[1:]:
        outputs.append(np.maximum(outputs[-1], 0) @ layer.weights + layer.biases)

    highest = np.maximum.reduceat(outputs[-1], np.cumsum(counts) - counts)
    chances = 1 / (1 + np.exp(-np.clip(highest, -20, 20)))
    # The kinds overlap, as in `'; exec`, so calling an attack by another name costs little.
    costs = np.where(labels.any(axis=1, keepdims=True), np.maximum(labels, 0.2), BENIGN_WEIGHT)
    value_of = np.repeat(np.arange(len(counts)), counts)
    slope = ((chances - labels) * costs / len(counts))[value_of] * (outputs[-1] == highest[value_of])

    # Only a value's worst windows have a slope.
    worst = np.flatnonzero(slope.any(axis=1))
    slope = slope[worst].astype(np.float32)
    slopes = []
    for layer, before in zip(layers[:0:-1], outputs[-2::-1], strict=True):
        slopes += [slope.sum(axis=0), np.maximum(before[worst], 0).T @ slope]
        slope = slope @ layer.weights.T * (before[worst] > 0)
    slopes += [slope.sum(axis=0), inputs[worst].T @ slope]
    return slopes[::-1]
