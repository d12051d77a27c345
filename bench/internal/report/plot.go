package report

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The plot's measures, in pixels. A panel is a title over a bar for each server.
const (
	panelColumns            = 2
	panelWidth, panelHeight = 440, 122
	margin                  = 16
	nameWidth, barWidth     = 56, 260
	titleHeight, barPitch   = 40, 18
)

// colours has one for each of [servers], which can be told apart without seeing red or green.
var colours = []string{"#0072b2", "#e69f00", "#cc79a7", "#009e73", "#56b4e9", "#b0b0b0"}

// Plot draws, as SVG, each row whose target is a multiple of another server's figure. Every panel has its own scale, from zero.
func Plot(rows []Row, f Figures) string {
	var panels strings.Builder
	n := 0
	for _, r := range rows {
		if r.Target.Times > 0 && len(f[r.Gantry]) > 0 {
			x, y := margin+n%panelColumns*panelWidth, margin+n/panelColumns*panelHeight
			fmt.Fprintf(&panels, "<g transform=\"translate(%d %d)\">\n%s</g>\n", x, y, r.panel(f))
			n++
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, margin+panelColumns*panelWidth, margin+(n+panelColumns-1)/panelColumns*panelHeight, &panels)
}

func (r Row) panel(f Figures) string {
	var svg strings.Builder
	v, better := r.judge(f), "Less"
	if r.unit().moreIsBetter() {
		better = "More"
	}
	verdict := fmt.Sprintf("%s is better. Target %s, %s", better, r.describe(v), strings.Trim(v.result, "*"))
	fmt.Fprintf(&svg, "<text y=\"12\" font-weight=\"bold\">%s</text>\n", html.EscapeString(r.Name))
	fmt.Fprintf(&svg, "<text y=\"28\" font-size=\"11\" fill=\"#666\">%s</text>\n", html.EscapeString(verdict))

	longest := math.SmallestNonzeroFloat64
	for _, key := range r.keys() {
		if len(f[key]) > 0 {
			longest = max(longest, f.Median(key))
		}
	}
	y := titleHeight
	for i, key := range r.keys() {
		if len(f[key]) == 0 {
			continue
		}
		width := max(barWidth*f.Median(key)/longest, 1)
		fmt.Fprintf(&svg, `<text y="%d">%s</text><rect x="%d" y="%d" width="%.1f" height="13" fill="%s"/><text x="%.1f" y="%[1]d">%[8]s</text>`+"\n",
			y+7, servers[i], nameWidth, y-4, width, colours[i], nameWidth+width+6, r.unit().Format(f.Median(key)))
		y += barPitch
	}
	return svg.String()
}
