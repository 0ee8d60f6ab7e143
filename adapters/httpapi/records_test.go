package httpapi_test

import (
	"slices"
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestMembersShareRecords(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		owner := relaytest.StartOn(t, engine.URL(t)).Founder(t)
		writer, reader := owner.Enroll(t, ports.Writer), owner.Enroll(t, ports.Reader)
		seqs, err := writer.Append(t.Context(), writer.Seal(t, "one", "two")...)
		if err != nil || !slices.Equal(seqs, []ports.Seq{1, 2}) {
			t.Fatal(seqs, err)
		}
		records, err := reader.PullAll(t.Context())
		if texts := reader.Open(t, records); err != nil || !slices.Equal(texts, []string{"one", "two"}) {
			t.Fatal(texts, err)
		}
	})
}
