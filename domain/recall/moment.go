package recall

import (
	"strconv"
	"strings"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// ParseMoment reads a time, a date in now's zone, or an age such as 7d. It
// returns the start and the end of what the text names.
func ParseMoment(text string, now time.Time) (start, end time.Time, err error) {
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, t, nil
		}
	}
	for unit, hours := range map[string]uint64{"h": 1, "d": 24, "w": 7 * 24} {
		digits, hasUnit := strings.CutSuffix(text, unit)
		if count, err := strconv.ParseUint(digits, 10, 13); hasUnit && err == nil {
			t := now.Add(-time.Duration(count*hours) * time.Hour)
			return t, t, nil
		}
	}
	return start, end, ports.ErrUsage.Withf("%.40q is not a time", text).WithHint("write 2026-03-01, 2026-03-01T14:30:00Z, or an age such as 12h, 7d or 2w")
}
