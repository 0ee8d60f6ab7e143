package ports

// Map returns what convert makes of each value.
func Map[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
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
