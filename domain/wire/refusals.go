package wire

import "github.com/tarnmem/tarn/ports"

// A relay's refusals of any request.
var (
	ErrMalformed        = ports.NewError(ports.Invalid, "malformed", "the request is malformed", "")
	ErrTooLarge         = ports.NewError(ports.Invalid, "too_large", "the request is too large", "send at most 1 MiB a record, and 16 MiB or 1,000 records a request")
	ErrBadSignature     = ports.NewError(ports.Denied, "bad_signature", "the request's signature does not verify", "check that no proxy changes the path, query or body")
	ErrExpired          = ports.NewError(ports.Denied, "expired", "the request's time is outside the relay's window", "check the clocks of this device and of the relay")
	ErrStaleIncarnation = ports.NewError(ports.Denied, "stale_incarnation", "the request was signed for another incarnation of the relay", "sign it again")
	ErrReplayed         = ports.NewError(ports.Denied, "replayed", "the request was seen before", "sign it again, with a new nonce")
	ErrBusy             = ports.ErrBusy.Withf("the relay is busy")
	ErrUnavailable      = ports.ErrDatabase.Withf("the relay is unavailable").WithHint("try again")
)

// Its refusals about a pool. An unknown pool and an unknown device get the same
// one, so that a stranger learns nothing.
var (
	ErrNotMember     = ports.NewError(ports.Denied, "not_member", "the relay does not know this device as a member of the pool", "ask an owner of the pool for an invitation")
	ErrRemoved       = ports.NewError(ports.Denied, "removed", "this device was removed from the pool", "")
	ErrSuspended     = ports.NewError(ports.Denied, "suspended", "this device is suspended from the pool", "ask an owner of the pool")
	ErrRole          = ports.NewError(ports.Denied, "role_insufficient", "this device's role in the pool does not allow that", "ask an owner of the pool")
	ErrNotAuthor     = ports.NewError(ports.Denied, "not_author", "a device may send only what it signed itself, for this pool", "")
	ErrAlreadyMember = ports.NewError(ports.Conflict, "already_member", "this device is a member of the pool already", "run `tarn sync`")
	ErrStaleEpoch    = ports.NewError(ports.Conflict, "stale_epoch", "a record is sealed under a key that the pool has replaced", "pull, then seal it again")
	ErrRotationDue   = ports.NewError(ports.Conflict, "rotation_due", "a device has left, and the pool needs a new key first", "rotate the key, then seal again")
	ErrChainMoved    = ports.NewError(ports.Conflict, "chain_moved", "the entry does not follow the chain's head", "read the chain, then try again")
	ErrLogMismatch   = ports.NewError(ports.Conflict, "log_mismatch", "the relay's log is not the one that this device has read", "the relay was rolled back or replaced; tell its operator")
	ErrFork          = ports.NewError(ports.Conflict, "membership_fork", "the entries contradict the relay's chain", "an owner with a grant can replace it")
)

// Its refusals of a grant or an invitation.
var (
	ErrGrantMalformed = ports.NewError(ports.Invalid, "grant_malformed", "that is not a whole grant code", "copy all of it again")
	ErrGrantUnknown   = ports.NewError(ports.Denied, "grant_unknown", "this relay did not issue that grant", askForGrant)
	ErrGrantUsed      = ports.NewError(ports.Denied, "grant_used", "the grant was already used", askForGrant)
	ErrGrantExpired   = ports.NewError(ports.Denied, "grant_expired", "the grant has expired", askForGrant)
	ErrGrantRevoked   = ports.NewError(ports.Denied, "grant_revoked", "the grant was revoked", askForGrant)

	ErrInvitationMalformed = ports.NewError(ports.Invalid, "invitation_malformed", "that invitation code is wrong or incomplete", "copy all of it again")
	ErrInvitationUnknown   = ports.NewError(ports.Denied, "invitation_unknown", "the invitation is wrong: the relay knows no such offer", askForInvitation)
	ErrInvitationUsed      = ports.NewError(ports.Denied, "invitation_used", "the invitation was already used", askForInvitation)
	ErrInvitationExpired   = ports.NewError(ports.Denied, "invitation_expired", "the invitation has expired", askForInvitation)
	ErrInvitationRevoked   = ports.NewError(ports.Denied, "invitation_revoked", "the invitation was revoked", askForInvitation)
)

const (
	askForGrant      = "ask the relay's operator to run `tarn grant issue`"
	askForInvitation = "ask an owner of the pool to run `tarn pool invite POOL` again"
)

// Problem is a refusal as an RFC 9457 document.
type Problem struct {
	Title  string          `json:"title"`
	Status int             `json:"status"`
	Detail string          `json:"detail"`
	Kind   ports.ErrorKind `json:"kind"`
	Code   ports.Code      `json:"code"`
	Hint   string          `json:"hint,omitempty"`
	// What a device needs to sign a request that this relay accepts.
	RelayTime   int64             `json:"relay_time"` // seconds since 1970
	Incarnation ports.Incarnation `json:"incarnation"`
}

// Err returns the error that the problem stands for.
func (p Problem) Err() *ports.Error { return ports.NewError(p.Kind, p.Code, p.Detail, p.Hint) }
