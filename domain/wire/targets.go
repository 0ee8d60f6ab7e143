package wire

import (
	"fmt"
	"net/url"
	"strconv"

	"github.com/tarnmem/tarn/ports"
)

// CreateTarget asks for a new pool. The body is a [ports.Creation].
func CreateTarget() Target { return Target{Method: "POST", Path: "/v1/pools"} }

// ChainTarget asks for a page of chain entries.
func ChainTarget(pool ports.PoolID, after int64) Target {
	return Target{"GET", poolPath(pool, "chain"), "after=" + strconv.FormatInt(after, 10)}
}

// ExtendTarget appends the chain entry that is the body.
func ExtendTarget(pool ports.PoolID) Target { return Target{"POST", poolPath(pool, "chain"), ""} }

// OfferTarget publishes an offer, and has no body.
func OfferTarget(pool ports.PoolID, locator ports.PublicKey) Target {
	return Target{"PUT", poolPath(pool, "offers/"+locator.String()), ""}
}

// RevokeTarget ends an offer, and has no body.
func RevokeTarget(pool ports.PoolID, locator ports.PublicKey) Target {
	return Target{"DELETE", OfferTarget(pool, locator).Path, ""}
}

// ClaimTarget takes an offer with the claim that is the body.
func ClaimTarget(pool ports.PoolID, locator ports.PublicKey) Target {
	return Target{"PUT", poolPath(pool, "offers/"+locator.String()+"/claim"), ""}
}

// ClaimsTarget asks for the claims that wait for the caller.
func ClaimsTarget(pool ports.PoolID) Target { return Target{"GET", poolPath(pool, "claims"), ""} }

// AppendTarget appends the envelopes that the body frames.
func AppendTarget(pool ports.PoolID) Target { return Target{"POST", poolPath(pool, "records"), ""} }

// PullTarget asks for a page of envelopes.
func PullTarget(pool ports.PoolID, after ports.Cursor) Target {
	query := url.Values{"after": {strconv.FormatInt(int64(after.Seq), 10)}, "digest": {after.Digest.String()}}
	return Target{"GET", poolPath(pool, "records"), query.Encode()}
}

// AwaitTarget is [PullTarget] for a pull that waits for news.
func AwaitTarget(pool ports.PoolID, wait ports.Wait) Target {
	target := PullTarget(pool, wait.After)
	target.Query += fmt.Sprintf("&entries=%d&claims=%d&wait=%d", wait.Entries, wait.Claims, wait.Limit.Milliseconds())
	return target
}

// SuspendTarget suspends a device or lifts its suspension, and has no body.
func SuspendTarget(pool ports.PoolID, device ports.PublicKey, suspended bool) Target {
	return Target{methodIf(suspended, "PUT", "DELETE"), poolPath(pool, "suspensions/"+device.String()), ""}
}

// HealChainTarget offers the entries of the [ports.Graft] that is the body.
func HealChainTarget(pool ports.PoolID, replace bool) Target {
	return Target{methodIf(replace, "PUT", "POST"), poolPath(pool, "heal/chain"), ""}
}

// HealLogTarget offers the envelopes that the body frames.
func HealLogTarget(pool ports.PoolID) Target {
	return Target{"POST", poolPath(pool, "heal/records"), ""}
}

func methodIf(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}

func poolPath(pool ports.PoolID, rest string) string {
	return "/v1/pools/" + pool.String() + "/" + rest
}
