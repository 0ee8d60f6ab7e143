package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Namings() ports.NamingReader      { return namings(tx) }
func (tx localTx) NamingWriter() ports.NamingWriter { return namings(tx) }

type namings localTx

func (n namings) In(ctx context.Context, root string) ([]ports.Naming, error) {
	rows, err := n.q.NamingListByRoot(ctx, []byte(root))
	return ports.Map(rows, namingOf), n.db.translate(err)
}

func (n namings) Of(ctx context.Context, name ports.Project) ([]ports.Naming, error) {
	rows, err := n.q.NamingListByName(ctx, []byte(name))
	return ports.Map(rows, namingOf), n.db.translate(err)
}

func (n namings) Changed(ctx context.Context) ([]ports.Naming, error) {
	rows, err := n.q.NamingListChanged(ctx)
	return ports.Map(rows, namingOf), n.db.translate(err)
}

func (n namings) Add(ctx context.Context, naming ports.Naming) error {
	return n.db.translate(n.q.NamingAdd(ctx, localdb.NamingAddParams(namingRow(naming))))
}

func (n namings) Delete(ctx context.Context, naming ports.Naming) error {
	return n.db.translate(n.q.NamingDelete(ctx, localdb.NamingDeleteParams(namingRow(naming))))
}

func namingOf(row localdb.ProjectNaming) ports.Naming {
	return ports.Naming{Root: string(row.Root), Name: ports.Project(row.Name), Became: ports.Project(row.Became)}
}

func namingRow(naming ports.Naming) localdb.ProjectNaming {
	return localdb.ProjectNaming{Root: []byte(naming.Root), Name: []byte(naming.Name), Became: []byte(naming.Became)}
}
