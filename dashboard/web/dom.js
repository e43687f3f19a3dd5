// Builds elements, and updates the page in place. Text only ever becomes a text node.

/** @typedef {Node | string | null | undefined | false | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

const HANDLERS = ['onclick', 'onsubmit', 'onchange', 'oninput', 'onpointermove', 'onpointerleave', 'onkeydown', 'onblur'];

/**
 * The policy forbids `style` attributes, so a name that starts with `--` sets a CSS variable.
 * @param {string} tag such as `p` or `p.note.muted`
 * @param {Attributes} attributes
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split('.');
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(' ');
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Reflect.set(element, key, value);
    else if (key.startsWith('--')) element.style.setProperty(key, String(value));
    else if (value != null && value !== false) element.setAttribute(key, value === true ? '' : String(value));
  }
  element.append(...flat(children));
  return element;
}

/** @param {Children} children @returns {(Node | string)[]} */
function flat(children) {
  return children.flatMap((child) => (Array.isArray(child) ? flat(child) : child ? [child] : []));
}

/**
 * Gives `parent` these children, and keeps the nodes that it can: a refresh must not take the focus, a selection or
 * what is being typed.
 * @param {Element} parent
 * @param {Children} children
 */
export function show(parent, ...children) {
  const wanted = [...h('div', {}, children).childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof HTMLElement && node instanceof HTMLElement) update(old, node);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
}

/** @param {HTMLElement} old @param {HTMLElement} node */
function update(old, node) {
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (name === 'style') old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(node, name));
  if (old instanceof HTMLTextAreaElement && node instanceof HTMLTextAreaElement && old.value !== node.value) old.value = node.value;
  const value = node instanceof HTMLSelectElement && node.value;
  show(old, [...node.childNodes]);
  if (old instanceof HTMLSelectElement && value !== false && old.value !== value) old.value = value;
}
