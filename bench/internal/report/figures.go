// Package report holds measured figures, judges them against targets and
// prints the result as Markdown.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Unit is what a figure counts.
type Unit int

// The units.
const (
	PerSecond Unit = iota
	Microseconds
	Milliseconds
	Seconds
	Bytes
	Count
	Times // one figure over another
	Share // the part of a rate that is kept
)

func (u Unit) moreIsBetter() bool { return u == PerSecond || u == Count || u == Share }

// Format writes v with its unit.
func (u Unit) Format(v float64) string {
	switch u {
	case PerSecond:
		return Count.Format(v) + "/s"
	case Count:
		digits := strconv.FormatFloat(v, 'f', 0, 64)
		for i := len(digits) - 3; i > 0; i -= 3 {
			digits = digits[:i] + "," + digits[i:]
		}
		return digits
	case Times:
		return fmt.Sprintf("%.2f×", v)
	case Share:
		return fmt.Sprintf("%.1f%%", 100*v)
	case Microseconds:
		return fmt.Sprintf("%.2f µs", v)
	case Milliseconds:
		return fmt.Sprintf("%.2f ms", v)
	case Seconds:
		return fmt.Sprintf("%.3f s", v)
	default:
		return fmt.Sprintf("%.1f MiB", v/(1<<20))
	}
}

// Metric is something that is measured.
type Metric struct {
	Name string
	Unit Unit
}

// CPU is the server's CPU time for each message of a rate. A table shows it beside the rate.
func (m Metric) CPU() Metric { return Metric{m.Name + ", server CPU a message", Microseconds} }

// Key names a figure.
type Key struct {
	Server string
	Flush  string
	Metric Metric
}

// Figures holds each figure's value from every round. Only measured ones are there.
type Figures map[Key][]float64

// Add records one round's value.
func (f Figures) Add(key Key, value float64) { f[key] = append(f[key], value) }

// Median returns the median of a figure's rounds, or NaN if it has none. NaN
// carries through arithmetic, so whatever depends on it is unknown too.
func (f Figures) Median(key Key) float64 {
	sorted := slices.Sorted(slices.Values(f[key]))
	if len(sorted) == 0 {
		return math.NaN()
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
