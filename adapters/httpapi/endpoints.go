package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

func (h handler) create(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, h.relay.Create(r.Context(), signed(w, r)))
}

func (h handler) extend(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
	return noContent(w, h.relay.Extend(r.Context(), id, signed(w, r)))
}

func (h handler) suspend(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
	var device ports.PublicKey
	if err := device.UnmarshalText([]byte(r.PathValue("device"))); err != nil {
		return wire.ErrMalformed.Withf("the path holds no device's key").Wrap(err)
	}
	return noContent(w, h.relay.Suspend(r.Context(), id, device, r.Method == http.MethodPut, signed(w, r)))
}

func (h handler) healChain(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
	return noContent(w, h.relay.HealChain(r.Context(), id, r.Method == http.MethodPut, signed(w, r)))
}

func (h handler) healLog(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
	return noContent(w, h.relay.HealLog(r.Context(), id, signed(w, r)))
}

func noContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (h handler) append(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
	seqs, err := h.relay.Append(r.Context(), id, signed(w, r))
	if err == nil {
		send(w, http.StatusOK, wire.TypeBinary, wire.EncodeSeqs(seqs))
	}
	return err
}

func (h handler) chain(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
	after, err := countOf(r, "after")
	if err != nil {
		return err
	}
	return h.relay.Chain(r.Context(), id, after, signed(w, r), pageSender(w))
}

func (h handler) pull(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
	after, err := countOf(r, "after")
	if err != nil {
		return err
	}
	cursor := ports.Cursor{Seq: ports.Seq(after)}
	if err := cursor.Digest.UnmarshalText([]byte(r.URL.Query().Get("digest"))); err != nil {
		return wire.ErrMalformed.Withf("the query has no digest").Wrap(err)
	}
	if !isLongPoll(r) {
		return h.relay.Pull(r.Context(), id, cursor, signed(w, r), pageSender(w))
	}
	entries, entriesErr := countOf(r, "entries")
	claims, claimsErr := countOf(r, "claims")
	millis, waitErr := countOf(r, "wait")
	if err := cmp.Or(entriesErr, claimsErr, waitErr); err != nil {
		return err
	}
	limit := time.Duration(min(millis, wire.MaxWait.Milliseconds())) * time.Millisecond
	return h.relay.Await(r.Context(), id, ports.Wait{After: cursor, Entries: entries, Claims: claims, Limit: limit}, signed(w, r), pageSender(w))
}

func isLongPoll(r *http.Request) bool { return r.URL.Query().Has("wait") }

func countOf(r *http.Request, name string) (int64, error) {
	count, err := strconv.ParseUint(r.URL.Query().Get(name), 10, 62)
	if err != nil {
		return 0, wire.ErrMalformed.Withf("the query's %q is not a count", name)
	}
	return int64(count), nil
}

func pageSender(w http.ResponseWriter) func(ports.Page) {
	return func(page ports.Page) {
		forbidCaching(w)
		send(w, http.StatusOK, wire.TypeBinary, wire.EncodePage(page))
	}
}

func (h handler) claims(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
	claims, err := h.relay.Claims(r.Context(), id, signed(w, r))
	if err != nil {
		return err
	}
	return sendJSON(w, claims)
}

func onOffer(act func(context.Context, ports.PoolID, ports.PublicKey, pool.Request) (ports.OfferStatus, error)) endpoint {
	return inPool(func(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
		var locator ports.PublicKey
		if err := locator.UnmarshalText([]byte(r.PathValue("locator"))); err != nil {
			return wire.ErrMalformed.Withf("the path holds no locator").Wrap(err)
		}
		status, err := act(r.Context(), id, locator, signed(w, r))
		if err != nil {
			return err
		}
		return sendJSON(w, status)
	})
}
