package postgres

import (
	"context"

	"github.com/tarnmem/tarn/ports"
)

// scrubber has nothing to do: a server's files are beyond its clients' reach.
type scrubber struct{}

func (*database) Scrubber() ports.Scrubber { return scrubber{} }

func (scrubber) Owed(context.Context) (bool, error) { return false, nil }
func (scrubber) Scrub(context.Context) error        { return nil }
