package migrate

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// markRole is the ledger's line for a [Mark]. It is there so that the one query
// of every open sees it.
const markRole ports.Role = "copy"

// MarkState says what the copier has made of a database.
type MarkState string

// The states of a mark. Only a verified database can be used.
const (
	Copying  MarkState = "copying"
	Verified MarkState = "verified"
	Sealed   MarkState = "backup"
)

// A Mark is what the copier leaves in its target. Other databases have none.
type Mark struct {
	State MarkState
	Note  string // for the copier alone
}

// Why a marked database is refused.
var (
	ErrCopying = ports.NewError(ports.Conflict, "transfer_unfinished", "", "run the same `tarn transfer` or `tarn restore` again, which carries on; or start over with an empty database")
	ErrSealed  = ports.NewError(ports.Conflict, "database_is_backup", "", "`tarn restore` fills an empty database from it")
)

// MarkOf returns a ledger's mark, or a zero one.
func MarkOf(ledger ports.Ledger) Mark {
	if i := slices.IndexFunc(ledger.Entries, func(e ports.LedgerEntry) bool { return e.Role == markRole }); i >= 0 {
		return Mark{MarkState(ledger.Entries[i].Name), ledger.Entries[i].Checksum}
	}
	return Mark{}
}

// SetMark marks a database that has been initialized.
func (m Migrator) SetMark(ctx context.Context, mark Mark) error {
	return m.Database.Schema().Migrate(ctx, func(tx ports.SchemaTx) error {
		return tx.SetLedger(ctx, markRole, []ports.LedgerEntry{{Role: markRole, Version: 1, Name: string(mark.State), Checksum: mark.Note}})
	})
}

func (m Migrator) markRefusal(mark Mark) *ports.Error {
	switch mark.State {
	case "", Verified:
		return nil
	case Sealed:
		return ErrSealed.Withf("%s is a backup", m)
	default:
		return ErrCopying.Withf("%s is the target of a copy that is not verified yet", m)
	}
}
