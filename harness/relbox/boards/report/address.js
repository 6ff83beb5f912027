// The page's data, and its address, which holds the whole view by names. Text from records only ever becomes text nodes.
"use strict";
const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const data = JSON.parse($("#data").textContent);

let unpacked;
function bulk() {
  const bytes = () => new Blob([Uint8Array.from(atob($("#bulk").textContent), (letter) => letter.charCodeAt(0))]);
  return (unpacked ??= new Response(bytes().stream().pipeThrough(new DecompressionStream("gzip"))).json());
}

// `properties` may be just a class name. Children that are false or missing are left out.
function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  node.append(...children.filter(Boolean));
  return node;
}

const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// Only a change that is worth going back from is a `step`. An empty value leaves the address.
function go(changes, { step = false, state = null } = {}) {
  const entries = Object.entries({ ...address(), ...changes }).filter(([, value]) => value);
  const hash = String(new URLSearchParams(entries)).replaceAll("%2F", "/");
  history[step ? "pushState" : "replaceState"](state, "", location.pathname + location.search + (hash && `#${hash}`));
  render();
}
