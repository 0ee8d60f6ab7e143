package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

// A measure is one column of a report.
type measure struct {
	name     string
	decimals int
	summary  func(rounds []float64) float64
}

var (
	recordRate = measure{"records_per_second", 0, median}
	latencyP50 = measure{"p50_ms", 2, median}
	latencyP99 = measure{"p99_ms", 2, median}
	peakMemory = measure{"peak_rss_mib", 0, slices.Max[[]float64]}
)

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// A target is the range in which a ratio should lie.
type target struct{ least, most float64 }

func atLeast(least float64) target { return target{least, math.Inf(1)} }

func atMost(most float64) target { return target{math.Inf(-1), most} }

func (t target) verdict(value float64) string {
	bound := fmt.Sprintf(">= %g", t.least)
	if !math.IsInf(t.most, 1) {
		bound = fmt.Sprintf("<= %g", t.most)
	}
	switch {
	case t == target{}:
		return "\t"
	case value < t.least || value > t.most:
		return bound + "\tMISSED"
	}
	return bound + "\tmet"
}

type ratio struct {
	name   string
	value  float64
	target target
}

// A report holds each round's value of each row's measures, and the ratios
// that a suite made of them.
type report struct {
	rows     []string
	measures []measure
	rounds   map[string]map[string][]float64
	ratios   []ratio
}

func (r *report) observe(row string, m measure, value float64) {
	if r.rounds == nil {
		r.rounds = map[string]map[string][]float64{}
	}
	if r.rounds[row] == nil {
		r.rounds[row] = map[string][]float64{}
		r.rows = append(r.rows, row)
	}
	if !slices.ContainsFunc(r.measures, func(known measure) bool { return known.name == m.name }) {
		r.measures = append(r.measures, m)
	}
	r.rounds[row][m.name] = append(r.rounds[row][m.name], value)
}

// quotient divides one observed row's summary by another's.
func (r *report) quotient(m measure, row, baseline string) float64 {
	return m.summary(r.rounds[row][m.name]) / m.summary(r.rounds[baseline][m.name])
}

func (r *report) conclude(name string, value float64, target target) {
	r.ratios = append(r.ratios, ratio{name, value, target})
}

func (r *report) writeJSON(w io.Writer) error {
	ratios, figures := map[string]float64{}, map[string]map[string]float64{}
	for _, ratio := range r.ratios {
		ratios[ratio.name] = ratio.value
	}
	for _, row := range r.rows {
		figures[row] = map[string]float64{}
		for _, m := range r.measures {
			if values := r.rounds[row][m.name]; values != nil {
				figures[row][m.name] = m.summary(values)
			}
		}
	}
	return json.NewEncoder(w).Encode(map[string]any{"ratios": ratios, "figures": figures, "rounds": r.rounds})
}

func (r *report) writeTables(w io.Writer) error {
	var text strings.Builder
	text.WriteString("figure")
	for _, m := range r.measures {
		text.WriteString("\t" + m.name)
	}
	for _, row := range r.rows {
		text.WriteString("\n" + row)
		for _, m := range r.measures {
			text.WriteString("\t" + m.format(r.rounds[row][m.name]))
		}
	}
	if len(r.ratios) > 0 {
		text.WriteString("\n\nratio\tvalue\ttarget\t")
	}
	for _, ratio := range r.ratios {
		fmt.Fprintf(&text, "\n%s\t%.2f\t%s", ratio.name, ratio.value, ratio.target.verdict(ratio.value))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, &text); err != nil {
		return err
	}
	return table.Flush()
}

// format shows the summary, and the range of the rounds.
func (m measure) format(rounds []float64) string {
	switch len(rounds) {
	case 0:
		return "-"
	case 1:
		return fmt.Sprintf("%.*f", m.decimals, rounds[0])
	}
	return fmt.Sprintf("%.[1]*[2]f (%.[1]*[3]f-%.[1]*[4]f)", m.decimals, m.summary(rounds), slices.Min(rounds), slices.Max(rounds))
}
