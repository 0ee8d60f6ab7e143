package wire_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/yaronf/httpsign"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

var (
	device      = wire.DeriveSigner([]byte("seed"), "test")
	incarnation = ports.Incarnation{1, 2, 3}
	covered     = httpsign.Headers("@method", "@path", "@query", "content-digest", "tarn-incarnation")
	exchanges   = map[wire.Target][]byte{
		wire.AppendTarget(ports.PoolID{1}):                                            []byte("a body"),
		wire.PullTarget(ports.PoolID{1}, ports.Cursor{Seq: 7, Digest: ports.Hash{9}}): nil,
		wire.OfferTarget(ports.PoolID{1}, ports.PublicKey{0xff, 0xfe}):                nil,
	}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func httpRequest(t *testing.T, target wire.Target, body []byte) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), target.Method, "https://relay.example"+target.Path, io.NopCloser(bytes.NewReader(body)))
	check(t, err)
	request.URL.RawQuery = target.Query
	request.Header.Set(wire.HeaderIncarnation, incarnation.String())
	return request
}

func TestAnotherLibraryVerifiesOurSignatures(t *testing.T) {
	config := httpsign.NewVerifyConfig().SetKeyID(wire.PublicKey(device).String()).SetAllowedTags([]string{"tarn/v1/request"})
	verifier, err := httpsign.NewEd25519Verifier(device.Public().(ed25519.PublicKey), config, covered)
	check(t, err)
	for target, body := range exchanges {
		request, headers := httpRequest(t, target, body), wire.SignRequest(device, target, body, incarnation, time.Now())
		request.Header.Set(wire.HeaderDigest, headers.Digest)
		request.Header.Set(wire.HeaderInput, headers.Input)
		request.Header.Set(wire.HeaderSignature, headers.Signature)
		check(t, httpsign.ValidateContentDigestHeader([]string{headers.Digest}, &request.Body, []string{httpsign.DigestSha256}))
		check(t, httpsign.VerifyRequest("tarn", *verifier, request))
		request.URL.RawQuery += "x"
		if httpsign.VerifyRequest("tarn", *verifier, request) == nil {
			t.Errorf("%v verifies with another query", target)
		}
	}
}

func TestWeVerifyAnotherLibrarysSignatures(t *testing.T) {
	for _, namesAlgorithm := range []bool{true, false} {
		for target, body := range exchanges {
			nonce := rand.Text()
			config := httpsign.NewSignConfig().SetKeyID(wire.PublicKey(device).String()).SetTag("tarn/v1/request").SetNonce(nonce).SignAlg(namesAlgorithm)
			signer, err := httpsign.NewEd25519Signer(device, config, covered)
			check(t, err)
			request, headers := httpRequest(t, target, body), wire.Headers{Incarnation: incarnation.String()}
			headers.Digest, err = httpsign.GenerateContentDigestHeader(&request.Body, []string{httpsign.DigestSha256})
			check(t, err)
			request.Header.Set(wire.HeaderDigest, headers.Digest)
			headers.Input, headers.Signature, err = httpsign.SignRequest("tarn", *signer, request)
			check(t, err)
			got, err := wire.VerifyRequest(target, headers)
			if err != nil || got.Device != wire.PublicKey(device) || got.Nonce != nonce || !wire.InWindow(got.Created, time.Now()) || headers.Digest != wire.Digest(body) {
				t.Errorf("%+v gives %+v, %v", headers, got, err)
			}
		}
	}
}

func TestWindowIsFiveMinutesEitherWay(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for seconds, want := range map[int64]bool{0: true, 300: true, -300: true, 301: false, -301: false, 1 << 39: false, -now.Unix(): false} {
		if got := wire.InWindow(time.Unix(now.Unix()+seconds, 0), now); got != want {
			t.Errorf("%d seconds off: got %v", seconds, got)
		}
	}
}

func FuzzVerifyRequest(f *testing.F) {
	target := wire.ChainTarget(ports.PoolID{1}, 0)
	signed := wire.SignRequest(device, target, nil, incarnation, time.Unix(1_800_000_000, 0))
	f.Add(target.Method, target.Path, target.Query, signed.Digest, signed.Incarnation, signed.Input, signed.Signature)
	f.Add(target.Method, target.Path, target.Query, signed.Digest, signed.Incarnation, signed.Input+";;=", "tarn=:")
	f.Fuzz(func(t *testing.T, method, path, query, digest, relay, input, signature string) {
		asked := wire.Target{Method: method, Path: path, Query: query}
		got, err := wire.VerifyRequest(asked, wire.Headers{Digest: digest, Incarnation: relay, Input: input, Signature: signature})
		if err != nil && !errors.Is(err, wire.ErrBadSignature) {
			t.Fatal(err)
		}
		if err == nil && got.Device == wire.PublicKey(device) &&
			(asked != target || digest != signed.Digest || relay != signed.Incarnation || !strings.Contains(input, `nonce="`+got.Nonce+`"`)) {
			t.Fatal("a request verifies that the device never signed")
		}
	})
}
