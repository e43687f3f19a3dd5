// The hub draws the chart. This adds a read-out, by pointer and by arrow keys.

import { get } from './api.js';
import { h, show } from './dom.js';
import { counted, moment, RANGES, rate } from './format.js';
import { card } from './parts.js';

/** @typedef {import('./api.js').Schemas['Traffic']} Traffic */

/** The point being read, which outlives a refresh. @type {number | null} */
let chosen = null;

/** @param {string | undefined} range @param {string} [ja4] */
export function fetchTraffic(range, ja4) {
  const room = (document.querySelector('main')?.clientWidth ?? 800) - 66;
  return get('traffic', { range, ja4, width: Math.min(4000, Math.max(200, room)) });
}

/** @param {Traffic} traffic */
export function trafficCard(traffic) {
  const { points, chart } = traffic;
  const last = points.length - 1;
  const readout = () => {
    const index = Math.min(chosen ?? Math.max(0, last - 1), last);
    const { time, requests, errors } = points[index];
    return [
      h('span.cursor', { hidden: chosen === null, '--at': chart.left + ((chart.right - chart.left) * index) / (last || 1) }),
      h('span.key.requests', {}, `${rate(requests)} requests`),
      h('span.key.errors', {}, `${rate(errors)} errors`),
      h('span.muted', {}, `a minute, at ${moment(time)}${index === last ? ' (so far)' : ''}`),
    ];
  };
  /** @param {Event} event @param {number | null} index */
  const choose = (event, index) => {
    chosen = index === null ? null : Math.max(0, Math.min(last, index));
    const caption = /** @type {Element} */ (event.currentTarget).querySelector('figcaption');
    if (caption) show(caption, readout());
  };
  const total = `${counted(traffic.requests, 'request')} in the last ${RANGES[traffic.range]}`;
  const figure = h(
    'figure.chart',
    {
      tabindex: 0,
      onpointermove: (/** @type {PointerEvent} */ event) => {
        const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
        choose(event, Math.round((((event.clientX - box.left) / box.width - chart.left) / (chart.right - chart.left)) * last));
      },
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (step) choose(event, (chosen ?? last) + step);
      },
      onpointerleave: (event) => choose(event, null),
      onblur: (event) => choose(event, null),
    },
    h('img', { src: `data:image/svg+xml,${encodeURIComponent(chart.svg)}`, alt: `${total}. The arrow keys read each point.` }),
    h('figcaption', {}, readout()),
  );
  return card('Traffic', total, figure);
}
