// A record's bytes as text, JSON or hex.

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const MAX_INDENT = 24;
const ROW_BYTES = 16;

/** @param {Api.Field} field */
export function bytesOf(field) {
  return Uint8Array.from(atob(field.base64), (letter) => letter.charCodeAt(0));
}

/** Bytes that are not UTF-8 become U+FFFD. @param {Api.Field} field */
export function textOf(field) {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  return decoder.decode(bytesOf(field), { stream: field.truncated });
}

/** @param {string} text */
export function isBinary(text) {
  return /\ufffd|(?![\n\r\t])\p{Cc}/u.test(text);
}

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Valid JSON, laid out. The tokens are the producer's own, so no number is rounded.
 * @param {string} text @returns {{kind: string, text: string}[]}
 */
export function jsonTokens(text) {
  let depth = 0;
  const line = (step = 0) => {
    depth += step;
    return `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  };
  return (text.match(JSON_TOKEN) ?? []).map((token, index, all) => {
    if (token === "{" || token === "[") return { kind: "", text: token + line(1) };
    if (token === "}" || token === "]") return { kind: "", text: line(-1) + token };
    if (token === ",") return { kind: "", text: token + line() };
    if (token === ":") return { kind: "", text: ": " };
    if (!token.startsWith('"')) return { kind: "literal", text: token };
    return { kind: all[index + 1] === ":" ? "field" : "string", text: token };
  });
}

/** @param {Uint8Array} bytes */
export function hex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
}

/** @param {Uint8Array} bytes */
export function hexDump(bytes) {
  const rows = [];
  for (let at = 0; at < bytes.length; at += ROW_BYTES) {
    const row = bytes.subarray(at, at + ROW_BYTES);
    const letters = String.fromCharCode(...row).replace(/[^ -~]/g, ".");
    rows.push(`${at.toString(16).padStart(6, "0")}  ${hex(row).padEnd(ROW_BYTES * 3)} ${letters}`);
  }
  return rows.join("\n");
}
