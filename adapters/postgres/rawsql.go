package postgres

// This file holds the SQL that sqlc cannot express.

const (
	beginWrite = "BEGIN ISOLATION LEVEL READ COMMITTED"
	beginRead  = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	commit     = "COMMIT"
	rollback   = "ROLLBACK"
)

var sessionSettings = map[string]string{
	"application_name":                    "tarn",
	"lock_timeout":                        "10s",
	"idle_in_transaction_session_timeout": "30s",
	"client_min_messages":                 "warning",
}

// sessionSetup raises synchronous_commit to "on", and keeps the one stronger
// setting.
const sessionSetup = `SELECT current_setting('server_version_num')::int,
  set_config('synchronous_commit',
    CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false)`
