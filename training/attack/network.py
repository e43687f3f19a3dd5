"""Fits the dense network. A value's output is the highest of its windows', here as in the crate."""

from dataclasses import dataclass

import numpy as np

from attack.crate import INPUTS, Floats, Windows

WIDTHS = (INPUTS, 16, 16, 3)
EPOCHS = 4
BATCH_VALUES = 256
LEARNING_RATE = 0.006
WEIGHT_DECAY = 0.1
# Leaving out grams at random makes the network spread its evidence, which helps on forms that it has not seen.
GRAM_DROPOUT = 0.1
# Some values are shown by their signature alone, or the network would learn words by heart and ignore structure.
TEXT_DROPOUT = 0.4
# Nearly all real values are benign, so a false alarm costs more than a miss.
BENIGN_WEIGHT = 4.0


@dataclass(frozen=True)
class Layer:
    weights: Floats  # A row for each input.
    biases: Floats


def fit(values: list[Windows], labels: Floats, seed: int) -> list[Layer]:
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
    per_epoch = max(1, len(values) // BATCH_VALUES)
    batches = [batch for _ in range(EPOCHS) for batch in np.array_split(random.permutation(len(values)), per_epoch)]
    for step, batch in enumerate(batches, 1):
        rate = LEARNING_RATE * (1 - step / len(batches))
        slopes = gradients(layers, [values[it] for it in batch], labels[batch], random)
        for parameter, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope * slope - square)
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-5)
            parameter -= rate * (direction + WEIGHT_DECAY * parameter)
    return layers


def gradients(layers: list[Layer], values: list[Windows], labels: Floats, random: np.random.Generator) -> list[Floats]:
    """Those of the cross-entropy, for each layer's weights and then its biases."""
    windows = [window for value in values for window in value]
    grams = np.concatenate(windows).astype(np.intp)
    window_of = np.repeat(np.arange(len(windows)), [len(it) for it in windows])
    counts = np.array([len(it) for it in values])
    value_of = np.repeat(np.arange(len(values)), counts)
    shows_text = (random.random(len(values)) >= TEXT_DROPOUT)[value_of][window_of]
    kept = (random.random(len(grams)) >= GRAM_DROPOUT) & (shows_text | (grams >= INPUTS // 2))
    grams = grams[kept]
    window_of = window_of[kept]
    scale = 1 / (1 - GRAM_DROPOUT)

    columns = np.ascontiguousarray(layers[0].weights.T)
    sums = np.stack([np.bincount(window_of, column[grams], len(windows)) for column in columns], axis=1)
    outputs = [scale * sums + layers[0].biases]
    for layer in layers[1:]:
        outputs.append(np.maximum(outputs[-1], 0) @ layer.weights + layer.biases)

    highest = np.maximum.reduceat(outputs[-1], np.cumsum(counts) - counts)
    chances = 1 / (1 + np.exp(-np.clip(highest, -30, 30)))
    # The kinds overlap, as in `'; exec`, so calling an attack by another name costs little.
    costs = np.where(labels.any(axis=1, keepdims=True), np.maximum(labels, 0.2), BENIGN_WEIGHT)
    slope = ((chances - labels) * costs / len(values))[value_of] * (outputs[-1] == highest[value_of])

    slopes = []
    for layer, before in zip(layers[:0:-1], outputs[-2::-1], strict=True):
        slopes += [slope.sum(axis=0), np.maximum(before, 0).T @ slope]
        slope = slope @ layer.weights.T * (before > 0)
    by_gram = [np.bincount(grams, column[window_of], INPUTS) for column in np.ascontiguousarray(slope.T)]
    slopes += [slope.sum(axis=0), scale * np.stack(by_gram, axis=1)]
    return [it.astype(np.float32) for it in reversed(slopes)]
