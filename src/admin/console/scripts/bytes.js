// Bytes, and the API's spelling of them: as in HBase's shell, all but printable ASCII is \xNN.

const CONTROL = /[^\P{Cc}\t\n\r]/u;

export const hex = (code, digits) => code.toString(16).toUpperCase().padStart(digits, "0");

/** `binary` has a character for each byte, as `atob` gives. */
export const fromBinary = (binary) => Uint8Array.from(binary, (character) => character.charCodeAt(0));

const toBinary = (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");

export const fromSpelled = (spelled) =>
  fromBinary(spelled.replace(/\\x(..)/g, (_, digits) => String.fromCharCode(parseInt(digits, 16))));

export const spell = (bytes) => toBinary(bytes).replace(/[^ -[\]-~]/g, (byte) => `\\x${hex(byte.charCodeAt(0), 2)}`);

/** The text in a charset of Java's, or undefined if the bytes are none or the browser lacks the charset. */
export function decode(bytes, charset = "UTF-8", isCut = false) {
  // To a browser, Latin-1 is windows-1252 and UTF-16 is little-endian.
  if (charset === "ISO-8859-1") return toBinary(bytes);
  const label = charset === "UTF-16" && bytes[0] !== 0xff ? "UTF-16BE" : charset;
  try {
    return new TextDecoder(label, { fatal: true, ignoreBOM: charset !== "UTF-16" }).decode(bytes, { stream: isCut });
  } catch {
    return undefined;
  }
}

/** Like `decode`, for bytes that may be no text at all: a small number is valid UTF-8 too. */
export function readable(bytes, isCut) {
  const text = decode(bytes, "UTF-8", isCut);
  return bytes.includes(0) || (bytes.length <= 8 && CONTROL.test(text)) ? undefined : text;
}
