package httpapi

import (
	"io"
	"net/http"
)

// NewLocalHandler returns what an instance answers on its loopback address.
func NewLocalHandler(console http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", console)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	return mux
}
