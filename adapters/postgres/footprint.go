package postgres

import (
	"context"

	"github.com/tarnmem/tarn/ports"
)

// Footprint is zero: the files are the server's.
func (*database) Footprint(context.Context) (ports.Footprint, error) { return ports.Footprint{}, nil }
