package sqlite

import (
	"context"
	"encoding/hex"
	"strconv"
)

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

// eachRow is each for long lists. It checks ctx once, since the driver starts
// a goroutine for every statement that can be cancelled.
func eachRow[T any](ctx context.Context, values []T, run func(context.Context, T) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	return each(values, func(value T) error { return run(ctx, value) })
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

func numberList[T ~int64](numbers []T) string {
	return jsonList(numbers, func(list []byte, n T) []byte { return strconv.AppendInt(list, int64(n), 10) })
}

// hexList spells IDs for unhex.
func hexList[T any](ids []T, bytesOf func(T) []byte) string {
	return jsonList(ids, func(list []byte, id T) []byte { return append(hex.AppendEncode(append(list, '"'), bytesOf(id)), '"') })
}

func convert[From, To any](values []From, to func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = to(value)
	}
	return converted
}
