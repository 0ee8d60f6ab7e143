package httpapi

import (
	"crypto/tls"
	"net"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"
)

const defaultConnections = 10_000

// limitConnections returns a server's ConnState. A newcomer past the limit takes
// the place of the connection that has gone longest without beginning or ending a
// request. Refusing newcomers instead would let stalled clients keep everyone out.
func limitConnections(limit int) func(net.Conn, http.ConnState) {
	open, _ := lru.NewWithEvict(limit, func(conn net.Conn, _ struct{}) { // fails only for a limit below 1
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn() // TLS would wait to say goodbye
		}
		_ = conn.Close()
	})
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			open.Add(conn, struct{}{})
		case http.StateActive, http.StateIdle:
			open.Get(conn)
		case http.StateClosed, http.StateHijacked:
			open.Remove(conn)
		}
	}
}
