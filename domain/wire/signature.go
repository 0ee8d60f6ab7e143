package wire

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// The headers of a signed request.
const (
	HeaderDigest      = "Content-Digest"
	HeaderIncarnation = "Tarn-Incarnation"
	HeaderInput       = "Signature-Input"
	HeaderSignature   = "Signature"
)

// The fixed parts of tarn's profile of RFC 9421.
const (
	signatureName = "tarn="
	components    = `("@method" "@path" "@query" "content-digest" "tarn-incarnation")`
	profileTag    = "tarn/v1/request"
	minNonce      = 16
	maxNonce      = 64
)

// Target is what a request asks for. Path and Query are as sent, the query
// without its "?".
type Target struct{ Method, Path, Query string }

// Headers are the values of a signed request's four headers.
type Headers struct{ Digest, Incarnation, Input, Signature string }

// Signature is what a verified request says of itself.
type Signature struct {
	Device  ports.PublicKey
	Created time.Time
	Nonce   string
}

// SignRequest signs a request under a new nonce.
func SignRequest(key ed25519.PrivateKey, target Target, body []byte, incarnation ports.Incarnation, now time.Time) Headers {
	parameters := components + ";created=" + strconv.FormatInt(now.Unix(), 10) + `;nonce="` + rand.Text() +
		`";tag="` + profileTag + `";keyid="` + PublicKey(key).String() + `"`
	headers := Headers{Digest: Digest(body), Incarnation: incarnation.String(), Input: signatureName + parameters}
	signature := ed25519.Sign(key, signatureBase(target, headers, parameters))
	headers.Signature = signatureName + ":" + base64.StdEncoding.EncodeToString(signature) + ":"
	return headers
}

// Digest returns the Content-Digest of body.
func Digest(body []byte) string {
	sum := sha256.Sum256(body)
	return "sha-256=:" + base64.StdEncoding.EncodeToString(sum[:]) + ":"
}

// VerifyRequest checks a request's signature. It needs no body, so that a relay
// can refuse a stranger unread; the caller compares [Digest] afterwards.
func VerifyRequest(target Target, headers Headers) (Signature, error) {
	parameters, named := strings.CutPrefix(headers.Input, signatureName)
	claimed, parsed := parseParameters(parameters)
	encoded, enclosed := between(headers.Signature, signatureName+":", ":")
	signature, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if !named || !parsed || !enclosed || err != nil {
		return Signature{}, ErrBadSignature.Withf("the request is not signed with tarn's profile of RFC 9421")
	}
	if !ed25519.Verify(claimed.Device[:], signatureBase(target, headers, parameters), signature) {
		return Signature{}, ErrBadSignature
	}
	return claimed, nil
}

func signatureBase(target Target, headers Headers, parameters string) []byte {
	base := make([]byte, 0, 640)
	for _, part := range [...]string{
		`"@method": `, target.Method,
		"\n\"@path\": ", target.Path,
		"\n\"@query\": ?", target.Query,
		"\n\"content-digest\": ", headers.Digest,
		"\n\"tarn-incarnation\": ", headers.Incarnation,
		"\n\"@signature-params\": ", parameters,
	} {
		base = append(base, part...)
	}
	return base
}

// parseParameters takes the profile's parameters in any order, each once.
func parseParameters(text string) (claimed Signature, ok bool) {
	list, ok := strings.CutPrefix(text, components+";")
	if !ok {
		return Signature{}, false
	}
	var created, nonce, keyID, tag, algorithm string
	for parameter := range strings.SplitSeq(list, ";") {
		name, value, _ := strings.Cut(parameter, "=")
		var slot *string
		switch name {
		case "created":
			slot = &created
		case "nonce":
			slot = &nonce
		case "keyid":
			slot = &keyID
		case "tag":
			slot = &tag
		case "alg":
			slot = &algorithm
		}
		if slot == nil || *slot != "" || value == "" {
			return Signature{}, false
		}
		*slot = value
	}
	seconds, err := strconv.ParseUint(created, 10, 40)
	nonce, nonceQuoted := between(nonce, `"`, `"`)
	keyID, keyQuoted := between(keyID, `"`, `"`)
	claimed = Signature{Created: time.Unix(int64(seconds), 0), Nonce: nonce}
	return claimed, err == nil && nonceQuoted && len(nonce) >= minNonce && len(nonce) <= maxNonce &&
		keyQuoted && claimed.Device.UnmarshalText([]byte(keyID)) == nil &&
		tag == `"`+profileTag+`"` && (algorithm == "" || algorithm == `"ed25519"`)
}

func between(text, prefix, suffix string) (string, bool) {
	text, hasPrefix := strings.CutPrefix(text, prefix)
	text, hasSuffix := strings.CutSuffix(text, suffix)
	return text, hasPrefix && hasSuffix
}

// InWindow reports whether a request made at created is still good at now.
func InWindow(created, now time.Time) bool { return now.Sub(created).Abs() <= Window }
