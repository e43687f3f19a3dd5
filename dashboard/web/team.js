// Who the user is, and for an admin the named tokens.

import { get } from './api.js';
import { h } from './dom.js';
import { moment, untrusted } from './format.js';
import { card, heading, nothing, notice, table } from './parts.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const RIGHTS = {
  edge: 'send events, and pull what an edge needs',
  viewer: 'read everything, and change nothing',
  editor: 'read everything, and change the rules',
  admin: 'do everything, and make and revoke tokens',
};

/** @returns {Promise<import('./route.js').View>} */
export async function team() {
  const standing = await get('/v1/whoami');
  const tokens = standing.role === 'admin' ? await get('/v1/tokens') : null;
  const open = [standing.anyone_may_read && 'read', standing.anyone_may_write && 'send events'].filter(Boolean).join(' and ');
  const draw = () => [
    heading('Team'),
    h('p', {}, introduction(standing)),
    notice(open && `Anyone who reaches this hub may ${open} with no token. Once each edge has a token, start the hub with --require-token.`),
    card('Tokens', '"whorl token create" makes one, and "whorl token revoke" ends it', tokens ? tokensTable(tokens) : nothing('Only an admin sees them.')),
  ];
  return { title: 'Team', draw, ofFilter: 'The filter has no bearing on this view.' };
}

/** @param {Schemas['Standing']} standing */
function introduction({ name, role, verified_by: proof }) {
  if (!role) return 'The hub does not know who you are.';
  if (!name) return 'You use the shared admin token, so the history cannot vouch for your name.';
  return ['You are ', untrusted(name), `, by ${proof === 'token' ? 'your token' : 'sign-on'}. With the role ${role}, you may ${RIGHTS[role]}.`];
}

/** @param {Schemas['Tokens']} tokens */
function tokensTable(tokens) {
  const act = (/** @type {Schemas['Act']} */ { when, who }) => [moment(when), ' by ', who ? untrusted(who) : 'the admin token'];
  return table(tokens, (it) => [it.name, it.created.when], [
    { title: 'Name', kind: 'wide', cell: (it) => untrusted(it.name) },
    { title: 'Role', cell: (it) => it.role },
    { title: 'Made', cell: (it) => act(it.created) },
    { title: 'State', cell: (it) => (it.revoked ? [h('span.badge', {}, 'revoked'), ' ', act(it.revoked)] : 'valid') },
  ], 'None has been made.');
}
