// Sets the blocks of blocks.py, which pdf.py passes in as JSON.
#let data = json(bytes(sys.inputs.data))
#let ink(tone) = rgb(data.looks.at(tone).at(1))
#let paper(tone) = rgb(data.looks.at(tone).at(2))
#let marked(tone, words) = text(fill: ink(tone), weight: "bold", data.looks.at(tone).at(0) + "\u{a0}" + words)
#let quiet(words) = text(fill: ink("muted"), size: 0.9em, words)
#let rule = 0.5pt + rgb("#dde2e8")

#let cell(value) = if type(value) == str { value } else if value.type == "Badge" {
  marked(value.tone, value.text)
} else { value.text }

#let figure-of(item) = block(breakable: false, {
  block(below: 1.5mm, strong(item.title))
  block(above: 0mm, below: 1.5mm, image(bytes(item.svg), format: "svg", width: 100%))
  if item.caption != "" { quiet(item.caption) }
})

// Left to themselves, long cells in the other columns would squeeze the wide one to nothing.
#let widths-of(part) = if part.wide == none { (1fr,) * part.header.len() } else {
  let natural(index) = {
    let cells = part.rows.map(row => row.at(index)).dedup().map(cell) + (strong(part.header.at(index)),)
    calc.min(40mm, calc.max(..cells.map(each => measure(each).width)) + 3.4mm)
  }
  let widths = range(part.header.len()).map(index => if index == part.wide { 0mm } else { natural(index) })
  let scale = calc.min(1, 145mm / (widths.sum() + 1mm))
  widths.enumerate().map(((index, width)) => if index == part.wide { 1fr } else { width * scale })
}

#let table-of(part) = {
  set text(size: if part.wide == none { 6.8pt } else { 7.5pt })
  context table(
    columns: widths-of(part),
    align: (x, y) => if x in part.numeric { right } else { left },
    stroke: (x, y) => (bottom: rule),
    fill: (x, y) => if y == 0 { paper("muted") },
    inset: (x: 1.6mm, y: 1.3mm),
    table.header(..part.header.map(strong)),
    ..part.rows.flatten().map(value => table.cell(breakable: type(value) == str and value.len() > 500, cell(value))),
  )
}

#let draw(part) = if part.type == "Heading" {
  heading(part.text)
} else if part.type == "Text" {
  if part.muted { block(spacing: 2.2mm, quiet(part.text)) } else { block(sticky: true, part.text) }
} else if part.type == "Banner" {
  block(width: 100%, inset: 3.5mm, fill: paper(part.tone), stroke: (left: 2.5pt + ink(part.tone)), {
    text(size: 12pt, marked(part.tone, part.title))
    for line in part.lines { block(above: 2.2mm, line) }
  })
} else if part.type == "Facts" {
  let fact((name, value)) = quiet(name) + linebreak() + cell(value)
  grid(columns: (1fr,) * 4, column-gutter: 4mm, row-gutter: 3.5mm, ..part.items.map(fact))
} else if part.type == "Table" {
  table-of(part)
} else if part.type == "Figures" {
  grid(columns: (1fr,) * part.columns, gutter: 5mm, ..part.items.map(figure-of))
} else if part.type == "Signature" {
  let blank(label) = block(width: 100%, stroke: (top: 0.6pt), inset: (top: 1.5mm), quiet(label))
  block(breakable: false, inset: (top: 13mm), grid(
    columns: (1fr,) * part.labels.len(), gutter: 8mm, ..part.labels.map(blank),
  ))
}

#set text(font: "DejaVu Sans", size: 8.2pt, fill: rgb("#1d2733"))
#show heading: set text(size: 10.5pt)
#show heading: set block(above: 6.5mm, below: 3mm)

#if "figure" in data {
  set page(width: 128mm, height: auto, margin: 4mm)
  scale(120 / data.figure.width_mm * 100%, reflow: true, block(width: data.figure.width_mm * 1mm, figure-of(data.figure)))
} else {
  set document(title: data.title + ": " + data.subtitle)
  set page(
    paper: "a4",
    margin: (x: 16mm, top: 18mm, bottom: 20mm),
    header: if data.simulated { align(right, marked("warn", "Simulated data")) },
    footer: context grid(
      columns: (1fr, auto), gutter: 6mm,
      quiet(data.title + " · " + data.subtitle),
      quiet("qadaemon " + data.version + " · page " + counter(page).display("1 / 1", both: true)),
    ),
  )
  block(below: 3mm, text(size: 17pt, weight: "bold", data.title))
  block(below: 6mm, text(size: 10.5pt, fill: ink("muted"), data.subtitle))
  for part in data.blocks { draw(part) }
}
