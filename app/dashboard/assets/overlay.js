// Paints titles, thresholds, regimes, marks and the verdict strip over Plotly's panels.

const STRIP_HEIGHT = 17;

export function paint(canvas, layout, overlay, position, theme) {
  const scale = window.devicePixelRatio;
  const [width, height] = [layout.width, layout.height].map((size) => Math.round(size * scale));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.setTransform(scale, 0, 0, scale, 0, 0);
  pen.clearRect(0, 0, layout.width, layout.height);

  const { marks, strip } = position?.scene ?? overlay;
  overlay.panels.forEach((panel, at) => {
    const suffix = at ? at + 1 : "";
    const frame = new Frame(pen, layout[`xaxis${suffix}`], layout[`yaxis${suffix}`], theme);
    frame.text(panel.title, frame.left, frame.top - 11, { size: 13.5, weight: 600 });
    frame.clipped(frame.top, frame.height, () => {
      // The first panel's hint is the steps left, which follow a drag.
      const hint = (!at && position?.scene?.hint) || panel.hint;
      panel.regions.forEach((region) => frame.region(region));
      panel.tags.forEach((tag) => frame.tag(tag));
      if (hint) frame.label(hint, [[frame.left + (frame.width - frame.measure(hint)) / 2, frame.top + 8]]);
      for (const rule of panel.rules) {
        frame.rule(rule, rule.slider && rule.slider === position?.name ? position.value : rule.value);
      }
      if (panel.timed) marks.forEach((mark) => frame.mark(mark, !at));
    });
    const inLastRow = Math.floor(at / 2) === Math.floor((overlay.panels.length - 1) / 2);
    if (strip && panel.timed && inLastRow) frame.strip(strip, overlay.verdicts);
  });
}

class Frame {
  constructor(pen, xAxis, yAxis, theme) {
    Object.assign(this, { pen, theme, left: xAxis._offset, top: yAxis._offset });
    Object.assign(this, { width: xAxis._length, height: yAxis._length });
    this.right = this.left + this.width;
    this.bottom = this.top + this.height;
    this.x = (value) => this.left + xAxis.l2p(value);
    this.y = (value) => this.top + yAxis.l2p(value);
    this.labelled = [];
  }

  clipped(top, height, draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(this.left, top, this.width, height);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  measure(text, size = 11.5, weight = 400) {
    this.pen.font = `${weight} ${size}px ${this.theme.font}`;
    return this.pen.measureText(text).width;
  }

  // A halo in the page's colour keeps a label readable where it crosses a line.
  text(text, x, y, { size, weight, align = "left", colour } = {}) {
    this.measure(text, size, weight);
    Object.assign(this.pen, { textAlign: align, textBaseline: "middle", lineJoin: "round", lineWidth: 3 });
    if (!colour) {
      this.pen.strokeStyle = this.theme.paper;
      this.pen.strokeText(text, x, y);
    }
    this.pen.fillStyle = colour ?? this.theme.ink;
    this.pen.fillText(text, x, y);
  }

  fill(x0, y0, x1, y1, colour, opacity) {
    Object.assign(this.pen, { fillStyle: colour, globalAlpha: opacity });
    this.pen.fillRect(x0, y0, x1 - x0, y1 - y0);
    this.pen.globalAlpha = 1;
  }

  line(x0, y0, x1, y1, colour, dashes) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: 1.5 });
    this.pen.setLineDash(dashes);
    this.pen.beginPath();
    this.pen.moveTo(x0, y0);
    this.pen.lineTo(x1, y1);
    this.pen.stroke();
    this.pen.setLineDash([]);
  }

  // At the first of the spots, each a left edge and a middle, where it meets no other label.
  label(text, spots) {
    const width = this.measure(text);
    const clear = ([x, y]) =>
      this.labelled.every((other) => Math.abs(other.y - y) >= 13 || x > other.end + 6 || x + width + 6 < other.x);
    const fits = ([x, y]) => x >= this.left && x + width <= this.right && y > this.top + 5 && y < this.bottom - 5;
    const [x, y] = spots.find((spot) => fits(spot) && clear(spot)) ?? spots[0];
    this.text(text, x, y);
    this.labelled.push({ x, y, end: x + width });
  }

  rule({ label, colour, shade, reference, valued, start, end }, value) {
    const y = this.y(reference === null ? value : reference + Math.log1p(-value));
    const left = start === null ? this.left : Math.max(this.x(start), this.left);
    const right = end === null ? this.right : Math.min(this.x(end), this.right);
    if (!(y <= this.bottom && left < right)) return;
    if (shade) this.fill(left, y, right, shade === "below" ? this.bottom : this.top, colour, 0.1);
    if (y < this.top) return;
    this.line(left, y, right, y, colour, shade ? [7, 4] : [2, 3]);
    const amount = reference === null ? value.toFixed(value > 0 && value < 0.1 ? 3 : 2) : `${Math.round(100 * value)}% lost`;
    const text = valued ? `${label} ${amount}` : label;
    const spots = [];
    for (let x = Math.min(left + 4, this.right - this.measure(text)); x < right; x += 12) spots.push([x, y - 8], [x, y + 9]);
    this.label(text, spots);
  }

  region({ x0, x1, y0, y1, label, colour }) {
    const left = x0 === null ? this.left : Math.max(this.x(x0), this.left);
    const right = x1 === null ? this.right : Math.min(this.x(x1), this.right);
    const top = y1 === null ? this.top : Math.max(this.y(y1), this.top);
    const bottom = y0 === null ? this.bottom : Math.min(this.y(y0), this.bottom);
    if (right <= left || bottom <= top) return;
    this.fill(left, top, right, bottom, colour, 0.11);
    if (this.measure(label, 12.5, 600) + 12 < right - left && bottom - top > 20) {
      this.text(label, right - 6, top + 12, { size: 12.5, weight: 600, align: "right" });
    }
  }

  tag({ x, y, text }) {
    const half = this.measure(text, 13, 600) / 2 + 3;
    const centre = Math.min(Math.max(this.x(x), this.left + half), this.right - half);
    this.text(text, centre, this.y(y), { size: 13, weight: 600, align: "center" });
  }

  mark({ x: value, label, colour }, named) {
    const x = this.x(value);
    if (x < this.left || x > this.right) return;
    const under = this.labelled.some((other) => other.y < this.top + 9 && other.x < x && x < other.end);
    this.line(x, this.top + (under ? 16 : 0), x, this.bottom, colour, [3, 3]);
    if (!named) return;
    const spots = [];
    for (let y = this.top + 8; y < this.bottom; y += 14) spots.push([x + 4, y], [x - 4 - this.measure(label), y]);
    this.label(label, spots);
  }

  strip({ edges, verdicts }, styles) {
    const top = this.bottom + 4;
    this.clipped(top, STRIP_HEIGHT, () => {
      verdicts.forEach((code, at) => {
        const left = Math.max(this.x(edges[at]), this.left);
        const right = Math.min(this.x(edges[at + 1]), this.right);
        if (right < left) return;
        const { name, shape, colour } = styles[code];
        this.fill(left, top, Math.max(right, left + 1), top + STRIP_HEIGHT, colour, 1);
        if (right - left < 14) return;
        const text = this.measure(`${shape} ${name}`, 11.5, 600) + 4 < right - left ? `${shape} ${name}` : shape;
        this.text(text, (left + right) / 2, top + 9, { weight: 600, align: "center", colour: "#000" });
      });
    });
  }
}
