// Builds the page. Strings only ever become text nodes, so what users wrote stays text.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== false));
  return element;
}

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const box = (className, ...children) => h("div", { className }, ...children);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) =>
  h("section", { className: "card" }, h("h2", {}, title), ...children);

/** @type {(text: string) => HTMLElement} */
export const aside = (text) => h("p", { className: "quiet" }, text);

/** @type {(label: string, onclick: () => unknown) => HTMLButtonElement} */
export const button = (label, onclick) => h("button", { type: "button", onclick }, label);

/** @type {(pairs: Record<string, string>) => HTMLElement} */
export const figures = (pairs) =>
  h(
    "dl",
    { className: "figures" },
    ...Object.entries(pairs).map(([name, value]) => box("", h("dt", {}, name), h("dd", {}, value))),
  );

/**
 * A form that stays on the page.
 * @type {(submit: () => unknown, ...children: Child[]) => HTMLFormElement}
 */
export function form(submit, ...children) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { className: "row", onsubmit }, ...children);
}

/**
 * Replaces an element's children, and keeps the keyboard on the control that has the same id.
 * @type {(parent: Element, ...children: Node[]) => void}
 */
export function redraw(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.id;
  parent.replaceChildren(...children);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}
