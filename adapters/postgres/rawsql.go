package postgres

import (
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// This file holds the SQL that sqlc cannot express.

const (
	beginWrite = "BEGIN ISOLATION LEVEL READ COMMITTED"
	beginRead  = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	commit     = "COMMIT"
	rollback   = "ROLLBACK"
)

// sessionSetup raises synchronous_commit to "on", and keeps the one stronger
// setting. It narrows the search path to its first schema, so that no name
// reaches the tables of a tarn database further along it. The rest are not
// start-up parameters because connection poolers refuse those.
const sessionSetup = `SELECT pg_backend_pid(), current_setting('server_version_num')::int,
  -- Nothing is converted, so the UTF-8 of search terms fits any encoding of single bytes.
  set_config('client_encoding', current_setting('server_encoding'), false),
  set_config('search_path', coalesce(quote_ident(current_schema()), ''), false),
  (pg_control_system()).system_identifier::text, extract(epoch FROM pg_postmaster_start_time())::text, ` + isSynchronous + `,
  ARRAY[
    set_config('synchronous_commit',
      CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false),
    set_config('lock_timeout', '10s', false),
    set_config('idle_in_transaction_session_timeout', $1, false),
    -- From version 17 on, this would end a migration, an import or a backup for its size.
    CASE WHEN current_setting('transaction_timeout', true) <> '0' THEN set_config('transaction_timeout', '0', false) END,
    set_config('client_min_messages', 'warning', false),
    -- A statement is planned once a connection. A scan chosen while its table
    -- was small would stay until the next ANALYZE, however fast the table grew.
    set_config('enable_seqscan', 'off', false),
    -- Each look-up in the search index scans all of its pending list.
    set_config('gin_pending_list_limit', '256kB', false),
    set_config('jit', 'off', false)]`

const (
	isSynchronous = "(current_setting('synchronous_standby_names') <> '' AND NOT pg_is_in_recovery())"
	// hasImpostor finds a subscriber or an archiver that a * lets pass for a standby.
	hasImpostor = `CASE WHEN strpos(current_setting('synchronous_standby_names'), '*') > 0 THEN EXISTS (
  SELECT FROM pg_stat_get_wal_senders() sender, pg_stat_get_activity(sender.pid) activity
  WHERE activity.datid IS NOT NULL OR activity.application_name ~ 'receive_?wal') ELSE false END`
	// timeline comes from the name of the WAL file, since the control file learns
	// of a promotion only at the next checkpoint.
	timeline       = "CASE WHEN pg_is_in_recovery() THEN 0 ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint END"
	selectStanding = "SELECT " + timeline + ", current_setting('default_transaction_read_only')::boolean, " + isSynchronous + ", " + hasImpostor
	// probe returns a [finding], and fullProbe the rest of it too.
	probe     = selectStanding + ", false, 0"
	fullProbe = selectStanding + `, EXISTS (SELECT FROM pg_stat_get_wal_senders()),
  pg_snapshot_xmax(pg_current_snapshot())::text::bigint - (SELECT count(*) FROM pg_snapshot_xip(pg_current_snapshot()))`
	// forceWait makes a transaction that wrote nothing wait for the standby too.
	// It needs no table and no privilege.
	forceWait = "SELECT pg_logical_emit_message(true, 'tarn', '')"
	// stillSynchronous takes whether the transaction was admitted beside an impostor.
	stillSynchronous = "SELECT " + isSynchronous + " AND ($1 OR NOT " + hasImpostor + ")"
	backendID        = "SELECT pg_backend_pid()"
)

// A channel's name includes the schema, so that tenants do not hear each other.
const (
	channelName   = "'tarn_' || md5(current_schema() || '/' || $1::text)"
	selectChannel = "SELECT " + channelName
	listen        = "LISTEN " // and a name from selectChannel
	notifyAll     = "SELECT pg_notify(" + channelName + ", payload) FROM unnest($2::text[]) AS payload"
)

const (
	migrationLock = "SELECT pg_advisory_xact_lock(hashtextextended('tarn/migrate/' || current_schema(), 0))"
	// migrationSettings let a long migration finish, but end it soon after its
	// process dies, where the server's platform can tell. Queries queue behind a
	// statement that waits for a table, so it gives up early: well before the
	// server would pick one of them as a deadlock's victim.
	migrationSettings = `SET LOCAL statement_timeout = 0; SET LOCAL enable_seqscan = on; SET LOCAL lock_timeout = '100ms';
DO $$ BEGIN SET LOCAL client_connection_check_interval = '1s'; EXCEPTION WHEN invalid_parameter_value THEN NULL; END $$`
	tableList = `WITH ` + relations + ` SELECT quote_ident(relname) FROM relations
  WHERE relkind IN ('r', 'p') AND relname <> 'tarn_migrations' ORDER BY relname`
	tableLock = "LOCK TABLE " // and a name from tableList
	// mayCreate also returns the quoted names that a GRANT needs.
	mayCreate = "SELECT has_schema_privilege(current_schema(), 'CREATE'), quote_ident(current_schema()), quote_ident(current_user)"
)

const (
	ledgerCreate = `CREATE TABLE IF NOT EXISTS tarn_migrations (
  role text NOT NULL,
  version bigint NOT NULL,
  name text NOT NULL,
  checksum text NOT NULL,
  dirty boolean NOT NULL DEFAULT false,
  PRIMARY KEY (role, version)
)`
	ledgerList   = "SELECT role, version, name, checksum, dirty FROM tarn_migrations ORDER BY role, version"
	ledgerClear  = "DELETE FROM tarn_migrations WHERE role = $1"
	ledgerInsert = "INSERT INTO tarn_migrations (role, version, name, checksum, dirty) VALUES ($1, $2, $3, $4, $5)"
	// schemaSurvey tells whether the ledger exists, and whether anything else does.
	schemaSurvey = `WITH ` + relations + ` SELECT
  EXISTS (SELECT FROM relations WHERE relname = 'tarn_migrations'),
  EXISTS (SELECT FROM relations WHERE relname <> 'tarn_migrations')`
)

// relations are the schema's tables and views, but for those of extensions,
// which hosting services install unasked.
const relations = `relations AS (
  SELECT c.* FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname = current_schema() AND c.relkind IN ('r', 'p', 'f', 'v', 'm')
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))`

// catalogRead returns a ports.Catalog as JSON. It leaves out NOT NULL
// constraints, which only some versions list, and storage parameters, which
// are the operator's to tune.
const catalogRead = `WITH ` + relations + ` SELECT json_build_object(
'tables', (SELECT json_agg(json_build_object(
  'name', t.relname,
  'kind', CASE WHEN t.relkind IN ('r', 'p') THEN 'table' WHEN t.relkind = 'f' THEN 'virtual' ELSE 'view' END,
  'options', concat_ws(' ', CASE WHEN t.relpersistence = 'u' THEN 'UNLOGGED' END, CASE WHEN t.relrowsecurity THEN 'ROW LEVEL SECURITY' END,
    'PARTITION BY ' || pg_get_partkeydef(t.oid), pg_get_viewdef(t.oid, true)),
  'columns', (SELECT json_agg(json_build_object(
      'name', a.attname, 'type', format_type(a.atttypid, a.atttypmod), 'not_null', a.attnotnull,
      'default', CASE WHEN a.attgenerated = '' THEN pg_get_expr(d.adbin, d.adrelid, true) END,
      'generated', CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, d.adrelid, true)
        WHEN a.attidentity = 'a' THEN 'ALWAYS AS IDENTITY' WHEN a.attidentity = 'd' THEN 'BY DEFAULT AS IDENTITY' END,
      'collation', (SELECT collname FROM pg_collation WHERE oid = a.attcollation AND collname <> 'default')) ORDER BY a.attnum)
    FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    WHERE a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped),
  'constraints', (SELECT json_agg(pg_get_constraintdef(oid, true) ORDER BY pg_get_constraintdef(oid, true) COLLATE "C")
    FROM pg_constraint WHERE conrelid = t.oid AND contype NOT IN ('n', 't')),
  'indexes', (SELECT json_agg(json_build_object('name', c.relname, 'sql',
      regexp_replace(pg_get_indexdef(c.oid, 0, true), ' WITH \([^)]*\)', '') || CASE WHEN i.indisvalid THEN '' ELSE ' INVALID' END) ORDER BY c.relname)
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE i.indrelid = t.oid AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = c.oid AND conrelid = t.oid AND contype <> 'f')),
  'triggers', (SELECT json_agg(json_build_object('name', tgname, 'sql',
      pg_get_triggerdef(oid, true) || CASE WHEN tgenabled IN ('D', 'R') THEN ' DISABLED' ELSE '' END) ORDER BY tgname)
    FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal)
  ) ORDER BY t.relname) FROM relations t WHERE t.relname <> 'tarn_migrations'),
'routines', (SELECT json_agg(json_build_object('name', p.oid::regprocedure::text, 'sql',
    concat_ws(' ', 'RETURNS ' || pg_get_function_result(p.oid), 'AS', coalesce(pg_get_function_sqlbody(p.oid), p.prosrc)))
    ORDER BY p.oid::regprocedure::text COLLATE "C")
  FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
  WHERE n.nspname = current_schema()
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')))`

// serverFacts needs no privilege, and runs on a standby too.
const serverFacts = `SELECT pg_backend_pid(), system_identifier::text, is_primary,
  ` + timeline + `,
  current_setting('fsync')::boolean, current_setting('full_page_writes')::boolean, current_setting('synchronous_standby_names'),
  CASE WHEN is_primary THEN (SELECT json_agg(json_build_object('name', slot_name, 'active', active,
      'lag_bytes', greatest(pg_current_wal_lsn() - restart_lsn, 0)) ORDER BY slot_name)
    FROM pg_replication_slots WHERE slot_type = 'physical') END
FROM pg_control_system(), (SELECT NOT pg_is_in_recovery() AS is_primary) AS role`

const (
	// A snapshot waits for the database that it is being copied to.
	snapshotSettings = "SET LOCAL idle_in_transaction_session_timeout = '10min'; SET LOCAL statement_timeout = 0"
	// A copy's locks last as long as its process, or its host, does.
	holdSettings = `SET lock_timeout = '2s'; SET idle_in_transaction_session_timeout = 0; SET idle_session_timeout = 0;
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4`
	copyLock       = "SELECT pg_advisory_lock(hashtextextended('tarn/copy/' || current_schema(), 0))"
	againstWriters = " IN EXCLUSIVE MODE"
	analyze        = "ANALYZE " // and names from tableList
)

// selectRows casts numbers, so that their binary format is known.
func selectRows(s ports.Selection) string {
	columns := make([]string, len(s.Columns))
	for i, column := range s.Columns {
		if columns[i] = quoted(column); s.Types[i] == ports.NumberCell {
			columns[i] += "::bigint"
		}
	}
	statement := "SELECT " + strings.Join(columns, ", ") + " FROM " + quoted(s.Table)
	if s.Owner != nil {
		statement += " WHERE " + quoted(s.Key[0]) + " = $1"
	}
	if statement += " ORDER BY " + quoted(s.Key...); s.First {
		statement += " LIMIT 1"
	}
	return statement
}

func quoted(names ...string) string { return `"` + strings.Join(names, `", "`) + `"` }
