package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// Table returns the rows as a Markdown table, padded to read well as plain text.
// It has a column for a server only if some row does.
func Table(rows []Row, f Figures) string {
	lines := [][]string{slices.Concat([]string{""}, servers, []string{"Target", "Ratio", "Result"})}
	for _, r := range rows {
		lines = append(lines, r.cells(f))
	}
	for i := range slices.Backward(servers) {
		if !slices.ContainsFunc(rows, func(r Row) bool { return r.keys()[i] != Key{} }) {
			for n := range lines {
				lines[n] = slices.Delete(lines[n], 1+i, 2+i)
			}
		}
	}
	widths := make([]int, len(lines[0]))
	for _, cells := range lines {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}

	var table strings.Builder
	for n, cells := range lines {
		for i, cell := range cells {
			fmt.Fprintf(&table, "| %-*s ", widths[i], cell)
		}
		table.WriteString("|\n")
		if n == 0 {
			for _, width := range widths {
				table.WriteString("|" + strings.Repeat("-", width+2))
			}
			table.WriteString("|\n")
		}
	}
	return table.String()
}

func (r Row) cells(f Figures) []string {
	cells := []string{r.Name}
	for _, key := range r.keys() {
		cells = append(cells, f.cell(key))
	}
	if r.Target == (Target{}) {
		return append(cells, "", "", "")
	}
	v, ratio := r.judge(f), "–"
	if !math.IsNaN(v.ratio) {
		ratio = Times.Format(v.ratio)
	}
	if r.Target == (Target{Of: r.Target.Of}) {
		return append(cells, "", ratio, "")
	}
	return append(cells, r.describe(v), ratio, v.result)
}

// cell writes a figure, and after a rate the CPU that it took.
func (f Figures) cell(key Key) string {
	switch {
	case key == Key{}:
		return ""
	case len(f[key]) == 0:
		return "–"
	}
	text := key.Metric.Unit.Format(f.Median(key))
	if key.Metric = key.Metric.CPU(); len(f[key]) > 0 {
		text += " (" + f.cell(key) + ")"
	}
	return text
}
