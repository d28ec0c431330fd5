package report

import (
	"encoding/base64"
	"html/template"
)

type figure struct {
	Title  string
	Source template.URL
}

// AddFigure adds a section with an SVG image at the end of the page. As an image,
// the SVG can run no script and load nothing.
func (p *Page) AddFigure(title string, svg []byte) {
	source := template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg)) //nolint:gosec // the scheme is fixed and the rest is base64
	p.mu.Lock()
	defer p.mu.Unlock()
	p.figures = append(p.figures, figure{truncate(title, maxDetailLength), source})
}
