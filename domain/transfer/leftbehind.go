package transfer

import (
	"context"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
)

const transferHint = "stop the agents and `tarn serve local`, then run `tarn transfer local`"

// What an instance may have left in its SQLite file.
var (
	ErrLeftBehind        = ports.NewError(ports.Conflict, "db_sqlite_data_left_behind", "", transferHint)
	ErrLeftBehindUnknown = ports.NewError(ports.Conflict, "db_sqlite_data_left_behind_unknown", "", "make the file readable, or remove it if it holds nothing that you need")
)

// LeftBehind returns the problem of an instance that was pointed at an empty
// database while its default file holds data, or nil.
func (c Copier) LeftBehind(ctx context.Context, configured, file ports.DatabaseConfig) (problem error) {
	if configured.URL.Scheme() == file.URL.Scheme() {
		return nil
	}
	if holds, err := c.holdsData(ctx, configured); holds || err != nil {
		return nil // whoever asks has that database open, and reports its faults
	}
	switch holds, err := c.holdsData(ctx, file); {
	case err != nil:
		return ErrLeftBehindUnknown.Withf("%s is empty, and %s may hold this instance's data", configured.URL, file.URL).Wrap(err)
	case holds:
		return ErrLeftBehind.Withf("%s is empty, while %s holds this instance's data", configured.URL, file.URL)
	}
	return nil
}

func (c Copier) holdsData(ctx context.Context, config ports.DatabaseConfig) (bool, error) {
	return within(c, Options{}, func(s *session) (bool, error) {
		found, err := s.open(ctx, migrate.LocalTarget(config))
		if err != nil || found.found.Has(migrate.Empty) {
			return false, err
		}
		all, err := tablesAt(c.Opener.Histories, found.versions())
		if err != nil {
			return false, err
		}
		filled, err := found.firstFilled(ctx, tables{all.named("memories"), all.named("events"), all.named("replicas")})
		return filled != nil, err
	})
}
