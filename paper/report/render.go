package report

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // the files under web
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io"
	"strings"
)

const maxPageBytes = 4_900_000

var (
	//go:embed web/page.html
	pageHTML string
	//go:embed web/report.css
	pageCSS string
	//go:embed web/report.js
	reportJS string
	//go:embed web/charts.js
	chartsJS string
	//go:embed web/list.js
	listJS string
	//go:embed web/trades.js
	tradesJS string

	//go:embed web/uplot/LICENSE
	uplotLicence string
	//go:embed web/uplot/uPlot.min.css
	uplotCSS string
	//go:embed web/uplot/uPlot.iife.min.js
	uplotJS string
)

// render writes the page, with as many decision rows as fit in maxPageBytes.
func render(w io.Writer, v *view, l *decisionList) error {
	layout, err := template.New("page").Parse(pageHTML)
	if err != nil {
		return err
	}
	// A browser hashes the script with plain newlines, even if the checkout has CRLF.
	script := strings.ReplaceAll("/*\nuPlot\n\n"+uplotLicence+"\n*/\n"+uplotJS+"\n"+reportJS+chartsJS+listJS+tradesJS, "\r\n", "\n")
	hash := sha256.Sum256([]byte(script))
	//nolint:gosec // the script and the style are this package's own files
	content := struct {
		*view
		Style      template.CSS
		Script     template.JS
		ScriptHash string
	}{v, template.CSS(uplotCSS + pageCSS), template.JS(script), base64.StdEncoding.EncodeToString(hash[:])}

	var withoutRows bytes.Buffer
	v.Charts.Rows = []json.RawMessage{}
	if err := layout.Execute(&withoutRows, content); err != nil {
		return err
	}
	l.trim(maxPageBytes - withoutRows.Len())
	v.Charts.Rows = l.listRows()
	return layout.Execute(w, content)
}
