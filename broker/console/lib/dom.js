// Describes a page as a tree, and brings the document into line with it.
//
// Strings only ever become text nodes or attributes, so what users wrote stays text. An element
// that stays in the tree stays in the document, with its focus, selection and what was typed in it.

/**
 * @typedef {string | number | boolean | null | undefined | ((event: any) => unknown)} Value
 * @typedef {Record<string, Value>} Attributes Also `key`, and handlers such as `onclick`.
 * @typedef {View | string | false | null | undefined | Children} Child
 * @typedef {Child[]} Children
 */

const SVG = "http://www.w3.org/2000/svg";

export class View {
  /** @param {string} tag @param {Attributes} attributes @param {Children} children */
  constructor(tag, attributes, children) {
    this.tag = tag;
    this.attributes = attributes;
    this.children = children;
  }
}

/**
 * An element, named with its classes as in `td.number`. Its attributes, if any, come first.
 * @type {(name: string, first?: Attributes | Child, ...rest: Children) => View}
 */
export function h(name, first, ...rest) {
  const [tag, ...classes] = name.split(".");
  const isChild =
    !first || typeof first === "string" || first instanceof View || Array.isArray(first);
  const attributes = isChild ? {} : first;
  const all = [...classes, attributes.class].filter(Boolean).join(" ");
  return new View(tag, { ...attributes, class: all || null }, isChild ? [first, ...rest] : rest);
}

/** @type {WeakMap<Node, Attributes>} */
const lastAttributes = new WeakMap();
/** @type {WeakMap<Node, Map<string, ChildNode>>} */
const lastChildren = new WeakMap();

/**
 * Names each child by its key, or else by its place, which absent siblings do not shift.
 * @type {(child: Child, place: string) => [string, View | string][]}
 */
function identify(child, place) {
  if (Array.isArray(child)) return child.flatMap((it, at) => identify(it, `${place}.${at}`));
  if (!(child instanceof View)) return child ? [[place, child]] : [];
  const { key } = child.attributes;
  return [[`${child.tag} ${key === undefined ? place : `key ${key}`}`, child]];
}

/** @type {(parent: Element, children: Children) => void} */
export function patch(parent, children) {
  const before = lastChildren.get(parent) ?? new Map();
  /** @type {Map<string, ChildNode>} */
  const after = new Map();
  for (const [name, child] of identify(children, "")) {
    const node = before.get(name) ?? create(child, parent);
    before.delete(name);
    after.set(name, node);
    if (typeof child === "string") {
      setText(node, child);
    } else {
      // The options of a list must be there before its value is set.
      patch(node, child.children);
      setAttributes(node, child.attributes);
    }
  }
  before.forEach((node) => node.remove());
  arrange(parent, [...after.values()]);
  lastChildren.set(parent, after);
}

/** @type {(child: View | string, parent: Element) => ChildNode} */
function create(child, parent) {
  if (typeof child === "string") return document.createTextNode(child);
  const isSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

/**
 * Leaves alone the two ends that have not changed, and so any selection within them.
 * @type {(node: Text, text: string) => void}
 */
function setText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let [start, end] = [0, 0];
  while (start < shorter && old[start] === text[start]) start++;
  while (start + end < shorter && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

/** @type {(element: Element, attributes: Attributes) => void} */
function setAttributes(element, attributes) {
  const before = lastAttributes.get(element) ?? {};
  for (const name in { ...before, ...attributes }) {
    const value = attributes[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on") || name === "value" || name === "checked") {
      Reflect.set(element, name, value ?? null);
    } else if (value === undefined || value === null || value === false) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, String(value));
    }
  }
  lastAttributes.set(element, attributes);
}

/**
 * A node that moves loses its focus and selection, so the others move around one that has either.
 * @type {(parent: Element, nodes: ChildNode[]) => void}
 */
function arrange(parent, nodes) {
  if (nodes.every((node, at) => node === parent.childNodes[at])) return;
  const holder = (/** @type {Node | null | undefined} */ inner) =>
    nodes.find((node) => inner && node.contains(inner));
  const inUse =
    parent.isConnected && (holder(document.activeElement) ?? holder(getSelection()?.anchorNode));
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node === inUse) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
