package memory

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

// A Scope is a [recall.Filter] as a person or an agent writes it.
type Scope struct {
	Kinds        []string
	States       []string // or "all"
	Pool         string   // a name or an ID
	Author       string   // a device's name or ID, or a "by" label
	Since, Until string
}

// Filter looks up what scope names. Ages count back from now.
func (r *Reader) Filter(ctx context.Context, scope Scope, now time.Time) (filter recall.Filter, err error) {
	visible := []ports.MemoryState{ports.Active, ports.Resolved, ports.Superseded}
	if filter.Kinds, err = among("kind", scope.Kinds, kinds); err != nil {
		return filter, err
	}
	if filter.States, err = among("state", scope.States, visible); err != nil {
		return filter, err
	}
	if scope.Since != "" {
		if filter.Since, _, err = recall.ParseMoment(scope.Since, now); err != nil {
			return filter, err
		}
	}
	if scope.Until != "" {
		if _, filter.Until, err = recall.ParseMoment(scope.Until, now); err != nil {
			return filter, err
		}
	}
	if filter.Author = scope.Author; scope.Author != "" {
		names, err := r.AuthorNames(ctx)
		if err != nil {
			return filter, err
		}
		for key, name := range names {
			if strings.EqualFold(name, scope.Author) {
				filter.Devices = append(filter.Devices, key)
			}
		}
	}
	if scope.Pool != "" {
		err = r.store.View(ctx, func(view ports.LocalView) error {
			filter.Pool, _, err = r.sharing.Pool(ctx, view, scope.Pool)
			return err
		})
	}
	return filter, err
}

func among[T ~string](what string, asked []string, known []T) (taken []T, err error) {
	for _, word := range asked {
		switch value := lower(T(word)); {
		case value == "all":
			taken = append(taken, known...)
		case slices.Contains(known, value):
			taken = append(taken, value)
		case value != "":
			return nil, ports.ErrUsage.Withf("there is no %s %.40q", what, word).WithHint("give one of %s, or all", ports.Join(known))
		}
	}
	return taken, nil
}
