package sqlite

// This file holds the SQL that sqlc cannot express.

const (
	beginWrite = "BEGIN IMMEDIATE"
	beginRead  = "BEGIN"
	commit     = "COMMIT"
	rollback   = "ROLLBACK"
)

var connectionPragmas = []string{
	"busy_timeout(10000)",
	"synchronous(FULL)",
	"foreign_keys(ON)",
}
