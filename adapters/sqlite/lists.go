package sqlite

// each stops at the first error. SQLite runs in this process, so a statement a
// row costs no round trip.
func each[T any](values []T, run func(T) error) error {
	for _, value := range values {
		if err := run(value); err != nil {
			return err
		}
	}
	return nil
}

// jsonList spells values as the argument of json_each.
func jsonList[T any](values []T, spell func(list []byte, value T) []byte) string {
	list := []byte{'['}
	for i, value := range values {
		if i > 0 {
			list = append(list, ',')
		}
		list = spell(list, value)
	}
	return string(append(list, ']'))
}
