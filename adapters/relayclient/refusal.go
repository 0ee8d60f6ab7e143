package relayclient

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"time"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Failures that are not a refusal with a known code.
var (
	ErrUnreachable = ports.NewError(ports.Unavailable, "relay_unreachable", "", "check the network and the relay, then run `tarn sync`; what is unsent is kept")
	ErrNotRelay    = ports.NewError(ports.Invalid, "not_a_relay", "", "check the URL: it is the one that `tarn serve remote` prints")
	ErrCertificate = ports.NewError(ports.Denied, "relay_certificate", "", "have this system trust the relay's CA, or name its file in SSL_CERT_FILE")
	ErrRefused     = ports.NewError(ports.Denied, "relay_refused", "", "upgrade tarn, or ask the relay's operator")
)

// A relay chooses among these refusals by code. Their kinds and words are this
// program's own, so it can neither pick an exit code nor give an agent advice.
var (
	plainRefusals = []*ports.Error{
		wire.ErrBadSignature, wire.ErrExpired, wire.ErrStaleIncarnation, wire.ErrReplayed, wire.ErrBusy, wire.ErrUnavailable,
		wire.ErrNotMember, wire.ErrRemoved, wire.ErrSuspended, wire.ErrRole, wire.ErrNotAuthor, wire.ErrAlreadyMember,
		wire.ErrStaleEpoch, wire.ErrRotationDue, wire.ErrChainMoved, wire.ErrLogMismatch, wire.ErrFork,
		wire.ErrGrantUnknown, wire.ErrGrantUsed, wire.ErrGrantExpired, wire.ErrGrantRevoked,
		wire.ErrInvitationUnknown, wire.ErrInvitationUsed, wire.ErrInvitationExpired, wire.ErrInvitationRevoked,
	}
	// These say too little without the relay's detail, which is quoted.
	detailedRefusals = []*ports.Error{wire.ErrMalformed, wire.ErrTooLarge, membership.ErrEntryRefused}
)

func (c *client) refusal(response *http.Response, body []byte) error {
	status := response.StatusCode
	passing := status == http.StatusTooManyRequests || status == http.StatusRequestTimeout ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
	var problem wire.Problem
	if mediaType(response) != wire.TypeProblem || json.Unmarshal(body, &problem) != nil || problem.Code == "" || problem.RelayTime == 0 {
		switch {
		case status == http.StatusTooManyRequests: // from a proxy before the relay
			return wire.ErrBusy
		case passing:
			return ErrUnreachable.Withf("%s answers with HTTP status %d", c.url, status)
		}
		return c.notRelay(fmt.Sprintf("it answers with HTTP status %d", status))
	}
	if errors.Is(problem.Err(), wire.ErrStaleIncarnation) || errors.Is(problem.Err(), wire.ErrExpired) {
		c.learnt.Store(&lesson{problem.Incarnation, time.Unix(problem.RelayTime, 0).Sub(c.options.Clock.Now())})
	}
	for _, known := range plainRefusals {
		if known.Code == problem.Code {
			return known
		}
	}
	for _, known := range detailedRefusals {
		if known.Code == problem.Code {
			return known.Withf("%s; the relay says %.200q", known, problem.Detail)
		}
	}
	unknown := ErrRefused
	if passing {
		unknown = wire.ErrUnavailable
	}
	return unknown.Withf("the relay fails with code %.40q and says %.200q", problem.Code, problem.Detail)
}

func mediaType(response *http.Response) string {
	media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return media
}

func (c *client) notRelay(reason string) error {
	return ErrNotRelay.Withf("%s is not a tarn relay: %s", c.url, reason)
}

// unreachable explains a request that got no whole answer.
func (c *client) unreachable(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if known, ok := errors.AsType[*ports.Error](err); ok {
		return known
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return ErrCertificate.Withf("cannot verify %s: %.200q", c.url, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return c.notRelay("it does not speak TLS")
	}
	// Not wrapped: the text may hold the other side's bytes, at any length.
	return ErrUnreachable.Withf("cannot reach %s: %.200s", c.url, err)
}
