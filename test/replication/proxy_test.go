package replication

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// proxy stands between clients and a server as a pooler does: it answers the
// handshake itself, and lends each client a server process, or all the same one.
type proxy struct {
	dir       string
	cancelled sync.Map // has the server processes that a cancel request has named

	mu      sync.Mutex
	clients []net.Conn
	shared  *pgconn.HijackedConn
}

func startProxy(t *testing.T, server node, share bool) *proxy {
	dir, err := os.MkdirTemp("", "tarn-proxy-") //nolint:usetesting // t.TempDir is too long for a socket
	must(t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, ".s.PGSQL.5432"))
	must(t, err)
	p := &proxy{dir: dir}
	t.Cleanup(func() { p.cut(); must(t, errors.Join(listener.Close(), os.RemoveAll(dir))) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(t.Context(), client, urlOf(server), share)
		}
	}()
	return p
}

func (p *proxy) serve(ctx context.Context, client net.Conn, url ports.DatabaseURL, share bool) {
	defer client.Close()
	front := pgproto3.NewBackend(client, client)
	first, err := front.ReceiveStartupMessage()
	if request, cancels := first.(*pgproto3.CancelRequest); cancels {
		p.cancelled.Store(int64(binary.BigEndian.Uint32(request.SecretKey)), true)
		return
	} else if err != nil {
		return
	}
	server, err := p.lend(ctx, client, url, share)
	if err != nil {
		return
	}
	front.Send(&pgproto3.AuthenticationOk{})
	for name, value := range server.ParameterStatuses {
		front.Send(&pgproto3.ParameterStatus{Name: name, Value: value})
	}
	front.Send(&pgproto3.BackendKeyData{ProcessID: 1, SecretKey: binary.BigEndian.AppendUint32(nil, server.PID)})
	front.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
	if front.Flush() != nil {
		return
	}
	if share {
		p.takeTurns(front, server.Frontend)
		return
	}
	defer server.Conn.Close()
	go io.Copy(client, server.Conn) //nolint:errcheck // it ends when either side does
	_, _ = io.Copy(server.Conn, client)
}

func (p *proxy) lend(ctx context.Context, client net.Conn, url ports.DatabaseURL, share bool) (*pgconn.HijackedConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients = append(p.clients, client)
	if share && p.shared != nil {
		return p.shared, nil
	}
	conn, err := pgconn.Connect(ctx, url.Reveal())
	if err == nil {
		p.shared, err = conn.Hijack()
	}
	return p.shared, err
}

// takeTurns gives a client the server process from its first message to the
// answer to its Sync.
func (p *proxy) takeTurns(front *pgproto3.Backend, server *pgproto3.Frontend) {
	for request, err := front.Receive(); err == nil; request, err = front.Receive() {
		if _, leaves := request.(*pgproto3.Terminate); leaves {
			return
		}
		p.mu.Lock()
		for ; err == nil; request, err = front.Receive() {
			server.Send(request)
			if _, last := request.(*pgproto3.Sync); last {
				err = server.Flush()
				break
			}
		}
		for ready := false; !ready && err == nil; {
			var answer pgproto3.BackendMessage
			if answer, err = server.Receive(); err == nil {
				front.Send(answer)
				_, ready = answer.(*pgproto3.ReadyForQuery)
			}
		}
		p.mu.Unlock()
		_ = front.Flush()
	}
}

// cut breaks the clients' connections, and goes on listening.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, client := range p.clients {
		_ = client.Close()
	}
}

func TestLeaseRefusesATransactionPooler(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	testdb.OpenURL(t, urlOf(primary), relayRoles...)
	for _, transactions := range []bool{false, true} {
		db := testdb.OpenURL(t, testdb.HostsURL(user, startProxy(t, primary, transactions).dir))
		lease, err := db.Control().Hold(t.Context(), "node", time.Minute)
		if !transactions {
			must(t, err)
			must(t, lease.Close())
		} else if err == nil || ports.Classify(err).Code != "transaction_pooler" {
			t.Errorf("behind a transaction pooler: %v", err)
		}
	}
}
