package postgres

func convert[From, To any](values []From, to func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = to(value)
	}
	return converted
}

func numberList[T ~int64](numbers []T) []int64 {
	return convert(numbers, func(n T) int64 { return int64(n) })
}
