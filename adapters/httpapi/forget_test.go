package httpapi_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/ports"
)

func TestAForgetDropsTheBodiesThatItsAuthorMayDrop(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		writer, outsider := s.owner.Enroll(t, ports.Writer), s.Founder(t)
		owners, writers := s.owner.Seal(t, "the owner's"), writer.Seal(t, "the writer's", strings.Repeat("long", 20_000), "kept")
		foreign := outsider.Seal(t, "another pool's")
		expectSeqs(t, s.owner, owners, 1)
		expectSeqs(t, writer, writers, 2, 3, 4)
		expectSeqs(t, outsider, foreign, 1)

		first := writer.SealForget(t, owners[0], writers[0])
		expectSeqs(t, writer, [][]byte{first}, 5)
		expectSeqs(t, writer, [][]byte{first}, 5)
		expectSeqs(t, s.owner, [][]byte{s.owner.SealForget(t, writers[1], first, foreign[0])}, 6)
		expectSeqs(t, writer, writers[:1], 2) // sent again, it does not get its body back

		records, err := s.owner.PullAll(t.Context())
		expect(t, err, nil)
		bodies := ports.Map(records, func(raw []byte) bool {
			parsed, err := envelope.Parse(raw)
			expect(t, err, nil)
			return parsed.HasBody()
		})
		if want := []bool{true, false, false, true, true, true}; !slices.Equal(bodies, want) {
			t.Errorf("the records with a body are %v, want %v", bodies, want)
		}
		expectLog(t, outsider, "another pool's")

		db, err := s.Shards.Get(t.Context(), ports.ControlShard)
		expect(t, err, nil)
		expect(t, db.Pools().View(t.Context(), s.owner.Pool, func(state ports.PoolState, view ports.PoolView) error {
			changed, err := view.Changed(t.Context(), state.Changes-2, state.Changes)
			if len(changed.Records) != 2 {
				t.Errorf("a move would carry %d rewritten records, want 2", len(changed.Records))
			}
			return err
		}), nil)

		expect(t, s.Scrub(t.Context()), nil)
		if path, isFile := strings.CutPrefix(s.database.Reveal(), "sqlite://"); isFile {
			file, _ := os.ReadFile(path)
			log, _ := os.ReadFile(path + "-wal")
			for i, record := range writers {
				if held := bytes.Contains(slices.Concat(file, log), record[len(record)-24:]); held != (i == 2) {
					t.Errorf("the files hold the body of record %d: %t", i, held)
				}
			}
		}
	})
}
