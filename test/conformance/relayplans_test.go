package conformance

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// hotQueries names the columns that an index must narrow each query by.
var hotQueries = map[string][]string{
	"PoolRouteGet": {"pool"}, "BucketRouteList": {"bucket"}, "GrantGet": {"public_key"},
	"SignInGet": {"hash"}, "StatisticsList": {"pool"}, "GrantListBefore": {"issued_at"}, "JobListAfter": {"run_at"}, "MoveListEnded": {"id"},
	"PoolGet": {"id"}, "PoolLock": {"id"}, "PoolLockAll": {"id"}, "PoolLockFree": {"id"}, "PoolAdvance": {"id"},
	"EntryList": {"pool", "number"}, "EntrySizes": {"pool", "number"}, "DeviceList": {"pool", "changed"},
	"OfferGet": {"pool", "locator"}, "OfferListLive": {"pool"},
	"RecordFind": {"id"}, "RecordDigest": {"pool", "seq"}, "RecordList": {"pool", "seq"}, "RecordSizes": {"pool", "seq"},
	"BucketFind": {"bucket"}, "NonceDelete": {"minute", "bucket", "hash"},
	"NoncePrune": {"minute"}, "NonceListOldest": {"minute"}, "NonceDeleteUpTo": {"minute"},
}

var (
	generatedQuery = regexp.MustCompile("`-- name: (\\w+) :\\w+\n([^`]*)`")
	indexCondition = regexp.MustCompile(`(?m)(?:Index Cond: |^SEARCH .*?)(\(.*\))$`)
)

// The tables are empty, as when a relay's connections make the plans they keep.
func TestHotRelayQueriesUseTheirIndexes(t *testing.T) {
	t.Parallel()
	both := relayQueries(t, "*")
	for name := range hotQueries {
		if both[name] == "" {
			t.Errorf("no driver has the query %s", name)
		}
	}
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		url := engine.URL(t)
		testdb.OpenURL(t, url, ports.RoleControl, ports.RolePool, ports.RoleReplay)
		explain := map[ports.Dialect]func(*testing.T, ports.DatabaseURL) func(string) string{
			ports.SQLite: sqlitePlanner, ports.Postgres: postgresPlanner,
		}[engine.Dialect](t, url)
		for name, query := range relayQueries(t, string(engine.Dialect)) {
			if hotQueries[name] == nil {
				continue
			}
			plan := explain(query)
			conditions := strings.Join(ports.Map(indexCondition.FindAllStringSubmatch(plan, -1), func(match []string) string { return match[1] }), " ")
			for _, column := range hotQueries[name] {
				if !regexp.MustCompile(`\b(` + column + `|rowid)\b`).MatchString(conditions) {
					t.Errorf("no index narrows %s by %s:\n%s", name, column, plan)
				}
			}
		}
	})
}

func relayQueries(t *testing.T, driver string) map[string]string {
	queries := map[string]string{}
	for _, role := range []ports.Role{ports.RoleControl, ports.RolePool, ports.RoleReplay} {
		files, err := filepath.Glob("../../adapters/" + driver + "/" + string(role) + "db/*.sql.go")
		succeeds(t, err)
		for _, file := range files {
			source, err := os.ReadFile(file)
			succeeds(t, err)
			for _, match := range generatedQuery.FindAllStringSubmatch(string(source), -1) {
				queries[match[1]] = match[2]
			}
		}
	}
	return queries
}

func sqlitePlanner(t *testing.T, url ports.DatabaseURL) func(query string) string {
	db := testdb.Raw(t, url)
	return func(query string) (plan string) {
		rows, err := db.QueryContext(t.Context(), "EXPLAIN QUERY PLAN "+query, make([]any, strings.Count(query, "?"))...)
		succeeds(t, err)
		defer func() { succeeds(t, rows.Err(), rows.Close()) }()
		for rows.Next() {
			var number int
			var step string
			succeeds(t, rows.Scan(&number, &number, &number, &step))
			plan += step + "\n"
		}
		return plan
	}
}

func postgresPlanner(t *testing.T, url ports.DatabaseURL) func(query string) string {
	conn, err := pgconn.Connect(t.Context(), url.Reveal())
	succeeds(t, err)
	t.Cleanup(func() { _ = conn.Conn().Close() })
	return func(query string) (plan string) {
		// The driver's own sessions have this setting too.
		results, err := conn.Exec(t.Context(), "SET enable_seqscan = off; EXPLAIN (GENERIC_PLAN) "+query).ReadAll()
		succeeds(t, err)
		for _, row := range results[1].Rows {
			plan += string(row[0]) + "\n"
		}
		return plan
	}
}
