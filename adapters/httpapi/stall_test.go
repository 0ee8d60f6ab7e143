package httpapi

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener without buffers or a network, so that its time can be faked.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return nil }

// watched notes when the server has closed its end.
type watched struct {
	net.Conn
	closed context.CancelFunc
}

func (w watched) Close() error { w.closed(); return w.Conn.Close() }

func (p pipes) dial(request string) (_ net.Conn, life context.Context) {
	client, server := net.Pipe()
	life, closed := context.WithCancel(context.Background())
	p <- &watched{server, closed}
	if request != "" {
		_, _ = io.WriteString(client, request)
	}
	synctest.Wait()
	return client, life
}

const largeBody = 4 << 20

var (
	upload   = fmt.Sprintf("POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", largeBody)
	download = "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
)

func onPipes(t *testing.T, connections int, test func(*testing.T, pipes)) {
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		server := &Server{listener: listener, connections: connections}
		ctx, stop := context.WithCancel(t.Context())
		defer time.Sleep(time.Hour) // for the shutdown
		defer stop()
		go func() {
			_ = server.Serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, err := io.Copy(io.Discard, signed(w, r).Body); err == nil {
					send(w, http.StatusOK, "", make([]byte, largeBody))
				} else {
					panic(http.ErrAbortHandler)
				}
			}), slog.New(slog.DiscardHandler))
		}()
		test(t, listener)
	})
}

func TestAStalledClientIsCutOff(t *testing.T) {
	for name, stall := range map[string]struct {
		request string
		limit   time.Duration
	}{
		"silent":            {"", headerTimeout},
		"in the headers":    {"GET / HT", headerTimeout + requestTimeout}, // nor does it read the refusal
		"before the body":   {upload, requestTimeout},
		"late in the body":  {upload + strings.Repeat("x", largeBody-1), requestTimeout},
		"with a page ready": {download, requestTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			onPipes(t, 1, func(t *testing.T, listener pipes) {
				_, life := listener.dial(stall.request)
				if time.Sleep(stall.limit + time.Second); life.Err() == nil {
					t.Errorf("it is still served after %s", stall.limit)
				}
			})
		})
	}
}

func TestASlowLinkIsServed(t *testing.T) {
	onPipes(t, 1, func(t *testing.T, listener pipes) {
		client, _ := listener.dial(upload)
		second := make([]byte, slowestLink)
		for _, transfer := range []func() (int, error){
			func() (int, error) { return client.Write(second) },
			func() (int, error) { return io.ReadFull(client, second) },
		} {
			for range largeBody / slowestLink {
				time.Sleep(time.Second)
				if _, err := transfer(); err != nil {
					t.Fatal(err)
				}
			}
		}
		_ = client.Close()
	})
}

func TestStalledClientsMakeRoomForANewOne(t *testing.T) {
	onPipes(t, 3, func(t *testing.T, listener pipes) {
		var lives []context.Context
		for _, request := range []string{upload, "", download, "GET / HT"} {
			client, life := listener.dial(request)
			defer func() { _ = client.Close() }()
			lives = append(lives, life)
		}
		client, _ := listener.dial(download)
		if answer, err := io.ReadAll(client); err != nil || len(answer) < largeBody {
			t.Errorf("the newcomer got %d bytes, %v", len(answer), err)
		}
		for i, life := range lives {
			if closed := life.Err() != nil; closed != (i < 2) {
				t.Errorf("connection %d is closed: %t", i, closed)
			}
		}
	})
}
