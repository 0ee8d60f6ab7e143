package wire_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

func TestEverySlipInACodeIsNoticed(t *testing.T) {
	code := wire.Grant{1, 2, 3}.Code()
	for i := range code {
		for _, slip := range []string{code[:i], code[:i] + code[i+1:], code[:i] + "q" + code[i:], code[:i] + string(code[i]^1) + code[i+1:]} {
			if _, err := wire.ParseGrant(slip); !errors.Is(err, wire.ErrGrantMalformed) {
				t.Errorf("%q gives %v", slip, err)
			}
		}
	}
}

func FuzzDecodeCode(f *testing.F) {
	f.Add(wire.Grant{1}.Code())
	f.Fuzz(func(t *testing.T, text string) {
		if grant, err := wire.ParseGrant(text); err == nil && len(text) < len(grant.Code()) {
			t.Fatal("part of a code is accepted")
		}
		pasted := "\ufeff “" + strings.ToUpper(wire.EncodeCode("tarn_test_", []byte(text))) + "”\r\n"
		if payload, ok := wire.DecodeCode("tarn_test_", pasted); !ok || !bytes.Equal(payload, []byte(text)) {
			t.Fatalf("%q gives %q", pasted, payload)
		}
	})
}

// A request's path and query are read with these.
func FuzzIDsHaveOneSpelling(f *testing.F) {
	pool := ports.PoolID{1}.String()
	for _, seed := range []string{pool, pool + "a", pool + "\n", pool[4:], ports.PublicKey{1}.String(), ports.Incarnation{1}.String()} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, id := range []interface {
			UnmarshalText([]byte) error
			String() string
		}{new(ports.PoolID), new(ports.PublicKey), new(ports.Hash), new(ports.Incarnation)} {
			if id.UnmarshalText([]byte(text)) == nil && id.String() != text {
				t.Fatalf("%q is read as %s", text, id)
			}
		}
	})
}
