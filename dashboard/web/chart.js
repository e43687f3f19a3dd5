// The hub draws a chart. This adds a read-out, by pointer and by arrow keys.

import { h, repaint } from './dom.js';
import { counted, estimate, moment, RANGES, rate } from './format.js';
import { card } from './parts.js';

/** @typedef {import('./api.js').Schemas} Schemas */

/** The chart and the point that are being read. @type {{name: string, index: number} | null} */
let chosen = null;

export function chartWidth() {
  const room = (document.querySelector('main')?.clientWidth ?? 800) - 66;
  return Math.min(4000, Math.max(200, room));
}

/**
 * @template {{time: string}} Point
 * @param {string} name
 * @param {string} summary
 * @param {{points: Point[], chart: Schemas['Chart']}} data
 * @param {(point: Point) => import('./dom.js').Child} readout
 */
export function figure(name, summary, { points, chart }, readout) {
  const last = points.length - 1;
  const read = chosen?.name === name ? Math.min(chosen.index, last) : null;
  const index = read ?? Math.max(0, last - 1);
  const choose = (/** @type {number | null} */ wanted) => {
    const next = wanted === null ? null : Math.max(0, Math.min(last, wanted));
    if (next === read) return;
    chosen = next === null ? null : { name, index: next };
    repaint();
  };
  return h(
    'figure.chart',
    {
      tabindex: 0,
      onpointermove: (/** @type {PointerEvent} */ event) => {
        const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
        choose(Math.round((((event.clientX - box.left) / box.width - chart.left) / (chart.right - chart.left)) * last));
      },
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (step) choose((read ?? last) + step);
      },
      onpointerleave: () => choose(null),
      onblur: () => choose(null),
    },
    h('img', { src: `data:image/svg+xml,${encodeURIComponent(chart.svg)}`, alt: `${summary}. The arrow keys read each point.` }),
    h('figcaption', {},
      read !== null && h('span.cursor', { style: { '--at': chart.left + ((chart.right - chart.left) * index) / (last || 1) } }),
      readout(points[index]),
      h('span.muted', {}, `a minute, at ${moment(points[index].time)}${index === last ? ' (so far)' : ''}`)),
  );
}

/** @param {Schemas['Traffic']} traffic */
export function trafficCard(traffic) {
  const shown = traffic.estimated ? estimate : rate;
  const requests = traffic.estimated ? `${estimate(traffic.requests)} requests` : counted(traffic.requests, 'request');
  const total = `${requests} in the last ${RANGES[traffic.range]}`;
  return card('Traffic', total, figure('traffic', total, traffic, (point) => [
    h('span.key.requests', {}, `${shown(point.requests)} requests`),
    h('span.key.errors', {}, `${shown(point.errors)} errors`),
  ]));
}
