// Pages describe elements, and `render` brings the document in line. Elements that stay keep their
// focus, selection and input. A string only ever becomes a text node or an attribute's value.

/** @typedef {Record<string, unknown>} Props */
/** @typedef {{tag: string, props: Props, children: Child[]}} Shape */
/** @typedef {Shape | Element | string | number | null | undefined | false | Children} Child */
/** @typedef {{readonly [index: number]: Child, length: number, flat: unknown}} Children */
/** @typedef {Shape | Element | string} Item */

/** @type {WeakMap<Node, Shape>} */
const shapes = new WeakMap();
// Characters that show nothing, or that would turn the text around them backwards.
const UNSEEN = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/**
 * `name` is a tag and its classes, as in `span.badge`. Among the props, `key` tells siblings apart,
 * `on…` are handlers, and `--…` are CSS variables.
 * @param {string} name @param {Props | null} [props] @param {...Child} children @returns {Shape}
 */
export function h(name, props, ...children) {
  const [tag, ...classes] = name.split(".");
  const all = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: all || null }, children };
}

/** @param {Element} parent @param {Child} content */
export function render(parent, content) {
  const focused = document.activeElement;
  fill(parent, [content]);
  // A row that changed places has lost the focus.
  if (focused instanceof HTMLElement && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {Element} parent @param {Child[]} children */
function fill(parent, children) {
  const spare = Map.groupBy(parent.childNodes, (node) => kindOf(shapes.get(node) ?? node));
  const nodes = items(children).map((item) => update(item, spare.get(kindOf(item))?.shift()));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Child[]} children @returns {Item[]} */
function items(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return items(child);
    if (typeof child === "number") return String(child);
    return child ? /** @type {Item} */ (child) : [];
  });
}

/** A node is reused only for an item of the same kind. @param {Item | Node} item */
function kindOf(item) {
  if (typeof item === "string" || item instanceof Text) return "text";
  return item instanceof Node ? item : `${item.tag} ${item.props.key ?? ""}`;
}

/** @param {Item} item @param {Node | undefined} old @returns {Node} */
function update(item, old) {
  if (item instanceof Element) return item;
  if (typeof item === "string") {
    const [node, text] = [old ?? new Text(), item.replace(UNSEEN, escaped)];
    if (node.nodeValue !== text) node.nodeValue = text;
    return node;
  }
  const element = old instanceof HTMLElement ? old : document.createElement(item.tag);
  const before = shapes.get(element)?.props ?? {};
  for (const name of Object.keys({ ...before, ...item.props })) {
    if (name !== "key" && before[name] !== item.props[name]) set(element, name, item.props[name]);
  }
  shapes.set(element, item);
  fill(element, item.children);
  return element;
}

/** @param {HTMLElement} element @param {string} name @param {unknown} value */
function set(element, name, value) {
  if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
  else if (name.startsWith("--")) element.style.setProperty(name, String(value ?? ""));
  else if (value === false || value === null || value === undefined) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : String(value));
}

/** @param {string} letter */
function escaped(letter) {
  return `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** What an input or a select now holds. @param {Event} event */
export function entered(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}
