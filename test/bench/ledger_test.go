package main

import (
	"context"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

// storedLog holds one record for each letter.
type storedLog struct {
	recordLog
	letters string
}

func (l storedLog) read(_ context.Context, visit func([]byte) error) error {
	for _, letter := range []byte(l.letters) {
		if err := visit([]byte{letter}); err != nil {
			return err
		}
	}
	return nil
}

func TestVerifyHoldsALogToItsAcknowledgements(t *testing.T) {
	for name, test := range map[string]struct {
		acknowledged [3]ports.Seq // for a, b and c
		stored, want string
	}{
		"whole":          {[3]ports.Seq{2, 1, 3}, "bac", ""},
		"lost":           {[3]ports.Seq{1, 2, 3}, "ab", "only 2 are stored"},
		"moved":          {[3]ports.Seq{1, 2, 3}, "acb", "at sequence 2"},
		"stored twice":   {[3]ports.Seq{1, 2, 3}, "abcc", "at sequence 4"},
		"sequence twice": {[3]ports.Seq{1, 2, 2}, "abc", "sequence 2 was given twice"},
		"gap":            {[3]ports.Seq{1, 2, 4}, "abc", "sequence 4 was given twice or leaves a gap"},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledger{log: storedLog{letters: test.stored}}
			for i, seq := range test.acknowledged {
				l.receipts = append(l.receipts, &[]receipt{{seq, fingerprintOf([]byte{"abc"[i]})}})
			}
			err := l.verify(t.Context())
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
