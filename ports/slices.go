package ports

import "strings"

// Map returns what convert makes of each value.
func Map[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

// Join lists names for a message.
func Join[Name ~string](names []Name) string {
	return strings.Join(Map(names, func(name Name) string { return string(name) }), ", ")
}

// Fit returns how many of the first sizes stay within limit, though never none
// of them, and their sum.
func Fit(sizes []int64, limit int64) (count, sum int64) {
	for _, size := range sizes {
		if count > 0 && sum+size > limit {
			break
		}
		count, sum = count+1, sum+size
	}
	return count, sum
}
