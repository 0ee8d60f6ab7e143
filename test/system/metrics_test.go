package system

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestMetricsOfAShardedRelay(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		o := newOperator(t, engine.URL(t))
		o.register("pool-a", engine.URL(t), ports.RolePool)
		r := o.serve()
		owner := o.founder(r, "pool-a")
		must(t, r.stop())
		o.register("lost", testdb.SQLite.URL(t), ports.RolePool)
		o.configure("lost", silentServer(t), ports.RolePool)
		r = o.serveOn("127.0.0.1:0", "--metrics-listen", "127.0.0.1:0")
		owner = owner.At(r.URL)
		_, err := owner.Append(t.Context(), owner.Seal(t, "one", "two")...)
		must(t, err)

		var url []string
		// A scrape leaves out what the databases have not said in time.
		until(t, 50*time.Millisecond, func() error {
			if url = regexp.MustCompile(`http://([^"]+)/metrics`).FindStringSubmatch(r.log.String()); url == nil {
				return fmt.Errorf("the log names no address:\n%s", &r.log)
			}
			status, text := getText(t, url[0])
			for _, line := range []string{
				`tarn_records_appended_total{shard="pool-a"} 2`, `tarn_shard_pools{shard="pool-a"} 1`, `tarn_database_writable{shard="pool-a"} 1`,
				`tarn_replication_hosts_up{shard="pool-a"} 1`, `tarn_replication_timeline{shard="control"} 1`,
				`tarn_database_up{shard="lost"} 0`, `tarn_collector_up{collector="jobs"} 1`,
			} {
				if !strings.Contains(text, line+"\n") {
					return fmt.Errorf("got %d without %s:\n%s", status, line, text)
				}
			}
			return nil
		})
		if status, _ := getText(t, r.URL+"/metrics"); status != http.StatusNotFound {
			t.Errorf("the devices' listener answers /metrics with %d", status)
		}
		err = o.try(nil, "serve", "remote", "--listen", "127.0.0.1:0", "--metrics-listen", url[1])
		if err == nil || !strings.Contains(err.Error(), "--metrics-listen") {
			t.Errorf("a second process on the same address: got %v", err)
		}
		must(t, r.stop())
	})
}

// silentServer takes connections, and never answers.
func silentServer(t *testing.T) ports.DatabaseURL {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return ports.NewDatabaseURL("postgres://tarn@" + listener.Addr().String() + "/tarn")
}

func getText(t *testing.T, url string) (status int, text string) {
	t.Helper()
	response, err := (&http.Client{Timeout: 30 * time.Second}).Get(url)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}
