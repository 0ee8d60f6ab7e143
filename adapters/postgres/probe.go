package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/ports"
)

// server identifies one run of one server, under whatever name it is reached.
type server struct {
	system  string
	started string
}

// finding is the row of [probe].
type finding struct {
	timeline    uint32 // 0 on a standby
	readOnly    bool
	synchronous bool
	impostor    bool
	// Only [fullProbe] reads these two.
	followed bool  // some standby is connected
	ended    int64 // how many of the server's transactions have ended
}

func (f *finding) columns() []any {
	return []any{&f.timeline, &f.readOnly, &f.synchronous, &f.impostor, &f.followed, &f.ended}
}

func (f finding) writable() bool { return f.timeline != 0 && !f.readOnly }

// writeProbe pays for a [proof] only where reads need one.
func (db *database) writeProbe() string {
	if db.synchronous.Load() {
		return fullProbe
	}
	return probe
}

// beginProbed runs begin and a probe in one round trip, even on a connection
// that has prepared nothing.
func beginProbed(ctx context.Context, conn *pgx.Conn, begin, probe string) (found finding, err error) {
	results, err := conn.PgConn().Exec(ctx, begin+";"+probe).ReadAll()
	if err != nil {
		return found, err
	}
	row := results[len(results)-1]
	return found, pgx.ScanRow(conn.TypeMap(), row.FieldDescriptions, row.Rows[0], found.columns()...)
}

var errReadOnly = errors.New("the server is read-only")

// demoted gives up a connection to a read-only server. The next one may reach
// the primary, even under the same name.
func (db *database) demoted(conn *pgx.Conn) error {
	sessionOf(conn).sever()
	return db.unavailable(errReadOnly)
}

// admit asks the guard about a primary.
func (db *database) admit(host *host, on server, found finding) (ports.ServerState, error) {
	state := ports.ServerState{
		Lineage: ports.Lineage{System: on.system, Timeline: found.timeline},
		Hosts:   db.watch.names, Primary: host.name, Synchronous: found.synchronous, Impostor: found.impostor,
	}
	if current := db.watch.current.Load(); current != nil {
		state.Rival = current.rival
	}
	db.synchronous.Store(found.synchronous)
	if db.guard == nil {
		return state, nil
	}
	return state, db.guard.Admit(state)
}
