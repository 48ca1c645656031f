// Markdown, turned from tokens straight into elements. No HTML is parsed and no image is loaded.

import MarkdownIt from "../../vendor/markdown-it/markdown-it.esm.min.mjs";
import { h, html, useMemo } from "../ui.js";
import { Icon } from "./icon.js";

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true });
// A relative link would point at the API, and any other scheme could start a program.
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);

export function Markdown({ text, isStreaming }) {
  const content = useMemo(() => elements(parser.parse(text, {})), [text]);
  return html`<div class="markdown ${isStreaming ? "streaming" : ""}" dir="auto">${content}</div>`;
}

/** Tokens are flat: one opens an element and a later one closes it. */
function elements(tokens) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting === 1) open.push({ token, children: [] });
    else {
      const element = token.nesting === -1 ? container(open.pop()) : leaf(token);
      open.at(-1).children.push(element);
    }
  }
  return open[0].children;
}

function container({ token, children }) {
  if (token.hidden) return children;
  switch (token.type) {
    case "link_open":
      return outsideLink(token.attrGet("href"), children);
    case "heading_open": // Below the page's own headings.
      return h(`h${Math.min(6, Number(token.tag[1]) + 2)}`, null, children);
    case "ordered_list_open":
      return h("ol", { start: token.attrGet("start") ?? 1 }, children);
    case "table_open":
      return html`<div class="scrolls"><table>${children}</table></div>`;
    case "th_open":
    case "td_open":
      return h(token.tag, { class: token.attrGet("style")?.replace("text-align:", "align-") }, children);
    default:
      return h(token.tag, null, children);
  }
}

function leaf(token) {
  switch (token.type) {
    case "inline":
      return elements(token.children);
    case "code_inline":
      return html`<code>${token.content}</code>`;
    case "fence":
    case "code_block":
      return html`<pre><code>${token.content}</code></pre>`;
    case "softbreak":
    case "hardbreak":
    case "hr":
      return h(token.tag);
    case "image":
      return outsideLink(
        token.attrGet("src"),
        html`<${Icon} name="image-off" /> ${token.content || "Image"}`,
      );
    default:
      return token.content;
  }
}

function outsideLink(href, children) {
  return href
    ? html`<a href=${href} title=${href} target="_blank" rel="noreferrer">${children}</a>`
    : children;
}
