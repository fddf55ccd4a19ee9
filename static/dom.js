// DOM helpers that the modules share.

export function byId(id) {
  return document.getElementById(id);
}

export function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}
