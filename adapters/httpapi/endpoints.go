package httpapi

import (
	"context"
	"net/http"
	"strconv"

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
	after, err := afterOf(r)
	if err != nil {
		return err
	}
	return h.relay.Chain(r.Context(), id, after, signed(w, r), pageSender(w))
}

func (h handler) pull(w http.ResponseWriter, r *http.Request, id ports.PoolID) error {
	after, err := afterOf(r)
	if err != nil {
		return err
	}
	cursor := ports.Cursor{Seq: ports.Seq(after)}
	if err := cursor.Digest.UnmarshalText([]byte(r.URL.Query().Get("digest"))); err != nil {
		return wire.ErrMalformed.Withf("the query has no digest").Wrap(err)
	}
	return h.relay.Pull(r.Context(), id, cursor, signed(w, r), pageSender(w))
}

func afterOf(r *http.Request) (int64, error) {
	after, err := strconv.ParseUint(r.URL.Query().Get("after"), 10, 62)
	if err != nil {
		return 0, wire.ErrMalformed.Withf(`the query's "after" is not a count`)
	}
	return int64(after), nil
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
