package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/controldb"
	"github.com/tarnmem/tarn/ports"
)

type backupLog controlTable

func (l backupLog) List(ctx context.Context) ([]ports.Backup, error) {
	rows, err := l.q.BackupList(ctx)
	return ports.Map(rows, func(row controldb.Backup) ports.Backup {
		return ports.Backup{
			Kind: ports.BackupKind(row.Kind), TakenAt: ports.FromMillis(row.TakenAt), Node: ports.NodeName(row.Node), File: string(row.File), Bytes: row.Size,
		}
	}), err
}

func (l backupLog) Put(ctx context.Context, b ports.Backup) error {
	return l.q.BackupPut(ctx, controldb.BackupPutParams{
		Kind: string(b.Kind), TakenAt: ports.Millis(b.TakenAt), Node: string(b.Node), File: []byte(b.File), Size: b.Bytes,
	})
}
