// Draws a page's charts, and keeps the texts on them from covering each other at any width and zoom.
const LETTER_PX = 6.4, LINE_PX = 17, HIDDEN_PX = 1e5
const ASIDE = [0, 1, 2, 3].flatMap(ring => [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, 1], [-1, -1], [1, 1]]
  .map(([x, y]) => [21 * ring * x, 19 * ring * y]))
// Each kind of text with the places that it tries, in the order in which they claim room. `most` is for 500 pixels.
const TEXTS = {
  "badges": {places: () => ASIDE, margin: 8},
  "labels": {places: width => [[width / 2 + 14, 0], [-width / 2 - 14, 0], [0, -19], [0, 19]], margin: 4, most: 8},
  "faint labels": {places: () => [[0, 0]], margin: 40, most: 12},
  "shares": {places: () => [[0, 0]], margin: 0},
}

function keepApart(view) {
  const {x_scale, y_scale, bbox} = view.frame, taken = []
  for (const [name, {places, margin, most = Infinity}] of Object.entries(TEXTS)) {
    const limit = taken.length + most * bbox.width / 500
    for (const {glyph, data_source} of view.model.renderers.filter(renderer => renderer.name == name)) {
      const {x, y, [glyph.text.field]: texts} = data_source.data, dx = [], dy = []
      texts.forEach((text, row) => {
        const width = LETTER_PX * text.length, across = x_scale.compute(x[row]), down = y_scale.compute(y[row])
        const box = ([right, below]) => ({x: across + right, y: down + below, width: width + margin})
        const isFree = own => Math.abs(own.x - bbox.hcenter) < (bbox.width - width) / 2
          && taken.every(other => Math.abs(other.x - own.x) >= (other.width + own.width) / 2 || Math.abs(other.y - own.y) >= LINE_PX)
        const place = text && taken.length < limit && bbox.contains(across, down) && places(width).find(own => isFree(box(own)))
        if (place) taken.push(box(place))
        ;[dx[row], dy[row]] = place || [HIDDEN_PX, 0]
      })
      if (String([dx, dy]) != String([data_source.data.dx, data_source.data.dy])) data_source.data = {...data_source.data, dx, dy}
    }
  }
}

for (const item of JSON.parse(document.getElementById("charts").textContent)) {
  Bokeh.embed.embed_item(item).then(views => {
    for (const view of views.query(view => view.model.renderers?.some?.(renderer => renderer.name in TEXTS) && view.frame)) {
      let waiting
      const soon = () => { clearTimeout(waiting); waiting = setTimeout(() => keepApart(view), 50) }
      for (const model of [view.model, view.model.x_range, view.model.y_range]) model.change.connect(soon)
      soon()
    }
  })
}
