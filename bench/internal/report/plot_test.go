package report

import (
	"encoding/xml"
	"slices"
	"testing"
)

func TestPlotDrawsEachComparisonToItsOwnScale(t *testing.T) {
	rate, start := row("rate <&>", PerSecond, Target{Times: 3, Of: Apache}), row("start", Seconds, Target{Absolute: 0.3})
	f := Figures{}
	f.add(rate, 200, 100, 0)
	f.add(start, 1, 2, 0)
	type bar struct {
		Width float64 `xml:"width,attr"`
	}
	var svg struct {
		Panels []struct {
			Texts []string `xml:"text"`
			Bars  []bar    `xml:"rect"`
		} `xml:"g"`
	}
	if err := xml.Unmarshal([]byte(Plot([]Row{rate, start}, f)), &svg); err != nil || len(svg.Panels) != 1 {
		t.Fatalf("got %+v and %v, want one panel", svg, err)
	}
	texts := []string{"rate <&>", "More is better. Target ≥ 3× Apache: 300/s, missed", "Gantry", "200/s", "Apache", "100/s"}
	if got := svg.Panels[0]; !slices.Equal(got.Texts, texts) || !slices.Equal(got.Bars, []bar{{barWidth}, {barWidth / 2}}) {
		t.Errorf("got %+v", got)
	}
}
