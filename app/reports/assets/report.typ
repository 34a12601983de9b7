// Lays out the document that render.py passes as JSON. Its strings are never evaluated.

#let report = json(bytes(sys.inputs.data))
#let grey = rgb("#4b525c")

#set document(title: report.title)
#set text(font: ("Libertinus Serif", "Noto Sans Arabic", "DejaVu Sans Mono", "Noto Sans Thai", "Noto Sans CJK SC", "Noto Color Emoji"), size: 11pt, fill: rgb("#1b2028"), lang: "en")
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 22mm, bottom: 20mm),
  header: if report.marks.len() > 0 {
    align(center, box(stroke: 1pt, inset: (x: 8pt, y: 4pt), text(weight: "bold", tracking: 1.5pt, report.marks.join(" · "))))
  },
  footer: context text(size: 9pt, fill: grey)[#report.footer #h(1fr) #counter(page).display("1 / 1", both: true)],
)
#show heading.where(level: 1): it => block(width: 100%, above: 18pt, below: 10pt, sticky: true, inset: (bottom: 4pt), stroke: (bottom: 0.6pt + grey), text(size: 14pt, it.body))
#show heading.where(level: 2): set text(size: 11.5pt)

// A word too long for its line may break anywhere.
#let wrapped(words, longest: 24) = {
  show regex("\S{" + str(longest) + ",}"): it => it.text.clusters().map(box).join(h(0pt))
  words
}

#let shown(item) = {
  if item.kind == "Banner" {
    let colour = rgb(item.colour)
    block(width: 100%, inset: 11pt, fill: colour.lighten(86%), stroke: (left: 5pt + colour), wrapped[
      #text(size: 1.64em, weight: "bold")[#text(fill: colour, item.shape) #item.headline]

      #item.text
    ])
  } else if item.kind == "Heading" {
    heading(level: 2, wrapped(item.text))
  } else if item.kind == "Paragraph" {
    par(wrapped(if item.lead == "" { item.text } else [#strong(item.lead) #item.text]))
  } else if item.kind == "Bullets" {
    list(..item.items.map(wrapped))
  } else if item.kind == "TableBlock" and item.rows.len() > 0 {
    let named = item.header.len() == 0
    let count = item.rows.first().len()
    // The column with the longest text takes the room that is left.
    let longest = range(count).map(at => calc.max(..item.rows.map(row => row.at(at).len())))
    let widest = longest.position(length => length == calc.max(..longest))
    set text(size: 0.91em)
    block(breakable: item.rows.len() > 8, table(
      columns: if item.widths.len() > 0 { item.widths.map(share => share * 1fr) } else if item.roomy { (auto, 3fr, auto, 2fr) } else { range(count).map(at => if at == widest or longest.at(at) > 45 { 1fr } else { auto }) },
      inset: (left: 0pt, right: 10pt, y: if item.roomy { 14pt } else { 4.5pt }),
      stroke: (_, _) => (bottom: 0.4pt + rgb("#b4b9c1")),
      ..if not named { (table.header(..item.header.map(strong)),) },
      ..item.rows.map(row => row.enumerate().map(((at, cell)) => wrapped(longest: 18, if named and (at == 0 or item.roomy) { strong(cell) } else { cell }))).flatten(),
    ))
  } else if item.kind == "Picture" {
    block(breakable: false)[
      #image(bytes(item.svg), format: "svg", width: 100%, alt: item.caption)
      #text(size: 0.86em, fill: grey, item.caption)
    ]
  } else if item.kind == "Code" {
    block(width: 100%, inset: 6pt, fill: rgb("#f2f4f7"), text(font: "DejaVu Sans Mono", size: 8pt, wrapped(longest: 80, item.text)))
  }
}

// In the largest type at which it fits; failing that, shrunk whole.
#let on-one-page(body) = layout(page => {
  let height = 0pt
  let fitted = none
  for size in (11pt, 10.25pt, 9.5pt, 8.5pt) {
    fitted = block(width: page.width, breakable: false, text(size: size, body))
    height = measure(fitted).height
    if height <= page.height { break }
  }
  if height <= page.height { fitted } else { scale(page.height / height * 99%, reflow: true, fitted) }
})

#for (at, section) in report.sections.enumerate() {
  if section.new_page { pagebreak(weak: true) }
  let body = {
    if at == 0 {
      block(below: 9pt, text(size: 1.73em, weight: "bold", wrapped(report.title)))
      text(fill: grey, wrapped(report.subtitle))
    }
    heading(if section.numbered [#(at + 1). #section.title] else { section.title })
    section.blocks.map(shown).join()
  }
  // A form to sign is not split.
  let is-form = section.blocks.len() == 2 and section.blocks.last().at("roomy", default: false)
  if section.one_page { on-one-page(body) } else if is-form { block(above: 18pt, breakable: false, body) } else { body }
}
