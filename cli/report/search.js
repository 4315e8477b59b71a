// Finds typed words in a text, whatever their case, spacing, apostrophes and quotation marks.
const ALIKE = [/['’‘ʼ`´′＇]/g, /["“”„«»]/g, /\s+/g];

function searchPattern(typed) {
  const literal = typed.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const source = ALIKE.reduce((text, marks) => text.replace(marks, () => marks.source), literal);
  // An accent may be stored with its letter or after it.
  return source ? new RegExp(`(${source.normalize("NFC")}|${source.normalize("NFD")})`, "iu") : null;
}

function highlighted(text, pattern) {
  const parts = new DocumentFragment();
  // Splitting at a captured pattern leaves the hits in the odd places.
  for (const [place, part] of (pattern ? text.split(pattern) : [text]).entries()) {
    parts.append(place % 2 ? element("mark", {}, part) : part);
  }
  return parts;
}

/** A long text, cut to the part around its first hit. */
function excerpt(text, pattern, length) {
  if (text.length <= length) return text;
  const start = Math.max(0, (pattern ? text.search(pattern) : 0) - Math.floor(length / 4));
  return `${start ? "…" : ""}${text.slice(start, start + length)}${start + length < text.length ? "…" : ""}`;
}
