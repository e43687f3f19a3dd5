// The certificates of the edges and the hub: when they expire, and why an order fails.

import { get } from './api.js';
import { h } from './dom.js';
import { count, counted, moment, spelled, untrusted } from './format.js';
import { card, heading, table } from './parts.js';

/** @typedef {import('./api.js').Schemas['Certificate']} Certificate */

const STATES = { expired: 'expired', missing: 'not issued yet', expiring: 'expiring', failing: 'not renewing', valid: 'valid' };
const EDGES_NAMED = 3;

/** @returns {Promise<import('./route.js').View>} */
export async function certificates() {
  const { counts, most_urgent: rows } = (await get('/v1/protection')).certificates;
  const total = Object.values(counts).reduce((sum, number) => sum + number, 0);
  const listed = rows.reduce((sum, row) => sum + row.edges.length, 0);
  const figures = Object.entries(STATES).filter(([state]) => counts[state]).map(([state, text]) => `${count(counts[state])} ${text}`);
  const draw = () => [
    heading('Certificates'),
    total > 0 && h('p.muted', {}, `Counted once for each edge that has them: ${figures.join(', ')}.`),
    card('At the edges and the hub', listed < total ? 'Only the most urgent are listed' : 'The most urgent come first',
      table(rows, (row) => [row.name, row.file, row.expires], COLUMNS, 'No edge reports a certificate from ACME or from a file.')),
  ];
  return { title: 'Certificates', draw, ofFilter: 'The filter has no bearing on certificates.' };
}

/** @param {Certificate} certificate */
function renewal({ file, next_order: next }) {
  if (file !== null) return ['From ', untrusted(file)];
  return next === null ? 'By ACME, now' : `By ACME, at ${moment(next)}`;
}

/** @type {import('./parts.js').Column<Certificate>[]} */
const COLUMNS = [
  { title: 'Name', cell: (row) => [untrusted(row.name), row.other_names > 0 && h('div.muted', {}, `and ${counted(row.other_names, 'other name')}`)] },
  { title: 'State', cell: ({ state }) => (state === 'valid' ? STATES.valid : h('span.badge', {}, STATES[state])) },
  { title: 'Expires', cell: ({ expires }) => (expires === null ? '–' : moment(expires)) },
  {
    title: 'Renewal',
    kind: 'wide',
    cell: (row) => [
      renewal(row),
      row.trouble !== null && h('div.muted.cause', {}, row.failures > 0 && `${counted(row.failures, 'failed order')}: `, h('bdi', {}, spelled(row.trouble))),
    ],
  },
  { title: 'Edges', cell: ({ edges }) => (edges.length > EDGES_NAMED ? counted(edges.length, 'edge') : untrusted(edges.join(', '))) },
];
