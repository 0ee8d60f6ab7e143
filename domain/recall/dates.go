package recall

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// A date is a day or a month that a query names.
type date struct {
	time.Time
	wholeMonth bool
}

const maxDates = 4

var dateText = sync.OnceValue(func() *regexp.Regexp {
	const month, day = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*`, `\d\d?(?:st|nd|rd|th)?`
	return regexp.MustCompile(`(?i)\b(?:\d{4}-\d\d(?:-\d\d)?|(?:` + day + ` (?:of )?` + month + `|` + month + `(?: ` + day + `)?),? ?\d{4})\b`)
})

var dateLayouts = []string{
	"2006 01 02", "2 January 2006", "January 2 2006", "2 Jan 2006", "Jan 2 2006",
	"2006 01", "January 2006", "Jan 2006",
}

func findDates(text string) (dates []date) {
	if !strings.ContainsFunc(text, isASCIIDigit) {
		return nil
	}
	for _, found := range dateText().FindAllString(text, maxDates) {
		var parts []string
		for w := range words(found) {
			if isASCIIDigit(rune(w.text[0])) {
				parts = append(parts, strings.TrimRightFunc(w.text, isASCIILetter))
			} else if !strings.EqualFold(w.text, "of") {
				parts = append(parts, w.text)
			}
		}
		for _, layout := range dateLayouts {
			if t, err := time.Parse(layout, strings.Join(parts, " ")); err == nil {
				dates = append(dates, date{t, len(parts) == 2})
				break
			}
		}
	}
	return dates
}

// days returns the terms of the days on which something from d may have been
// noted: time zones shift it either way, and notes come late.
func (d date) days() []ports.Term {
	var terms []ports.Term
	for offset := -1; offset <= 3; offset++ {
		terms = append(terms, dayTerm(d.AddDate(0, 0, offset)))
	}
	return terms
}
