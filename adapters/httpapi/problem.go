package httpapi

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

var statuses = map[ports.ErrorKind]int{
	ports.Invalid:     http.StatusBadRequest,
	ports.NotFound:    http.StatusNotFound,
	ports.Conflict:    http.StatusConflict,
	ports.Denied:      http.StatusForbidden,
	ports.Busy:        http.StatusTooManyRequests,
	ports.Unavailable: http.StatusServiceUnavailable,
	ports.Internal:    http.StatusInternalServerError,
}

var errMasked = ports.ErrInternal.Withf("the relay failed").WithHint("its operator will find the cause in its log")

// protocolErrors are the only ones whose own text a device gets to see.
var protocolErrors = []*ports.Error{
	wire.ErrMalformed, wire.ErrTooLarge, wire.ErrBadSignature, wire.ErrExpired, wire.ErrStaleIncarnation, wire.ErrReplayed,
	wire.ErrNotMember, wire.ErrRemoved, wire.ErrSuspended, wire.ErrRole, wire.ErrNotAuthor, wire.ErrAlreadyMember,
	wire.ErrStaleEpoch, wire.ErrRotationDue, wire.ErrChainMoved, wire.ErrLogMismatch, wire.ErrFork, membership.ErrEntryRefused,
	wire.ErrGrantUnknown, wire.ErrGrantUsed, wire.ErrGrantExpired, wire.ErrGrantRevoked,
	wire.ErrInvitationUnknown, wire.ErrInvitationUsed, wire.ErrInvitationExpired, wire.ErrInvitationRevoked, errUnknownPath,
}

// refuse answers with a problem document. The relay's own faults go to the log:
// their text names its databases.
func (h handler) refuse(w http.ResponseWriter, r *http.Request, err error) (_ ports.Code, status int) {
	shown, level := ports.Classify(err), slog.LevelDebug
	switch {
	case r.Context().Err() != nil:
		shown = wire.ErrUnavailable
	case shown.Kind == ports.Busy:
		shown = wire.ErrBusy
	case shown.Kind == ports.Unavailable, errors.Is(shown, ports.ErrConfig):
		shown, level = wire.ErrUnavailable, slog.LevelWarn
	case !slices.ContainsFunc(protocolErrors, func(e *ports.Error) bool { return e.Code == shown.Code }):
		shown, level = errMasked, slog.LevelError
	}
	h.log.Log(r.Context(), level, "request refused", "endpoint", r.Pattern, "pool", r.PathValue("pool"), "code", shown.Code, "error", err)

	status = statuses[shown.Kind]
	if errors.Is(shown, wire.ErrTooLarge) {
		status = http.StatusRequestEntityTooLarge
	}
	if shown.Kind.Retryable() {
		w.Header().Set("Retry-After", "1")
	}
	now := h.clock.Now()
	if bucket, ok := errors.AsType[nonce.BucketTimeError](err); ok {
		now = bucket.Now
	}
	body, _ := json.Marshal(wire.Problem{ // strings and numbers always encode
		Title: http.StatusText(status), Status: status, Detail: shown.Message, Kind: shown.Kind, Code: shown.Code, Hint: shown.Hint,
		RelayTime: now.Unix(), Incarnation: h.relay.Incarnation(),
	})
	forbidCaching(w)
	send(w, status, wire.TypeProblem, body)
	return shown.Code, status
}
