package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/ports"
)

// signals are notifications. Each batch is a statement of its own, since a
// transaction that notifies holds a lock on the whole server while it commits.
type signals struct{ db *database }

func (db *database) Signals() ports.Signals { return signals{db} }

func (s signals) Send(ctx context.Context, topic ports.Topic, all ...ports.Signal) error {
	conn, err := s.db.begin(ctx, s.db.pool, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, notifyAll, string(topic), ports.Map(all, func(signal ports.Signal) string { return string(signal) }))
		return err
	})
	if err == nil {
		release(conn)
	}
	return err
}

func (s signals) Listen(ctx context.Context, topic ports.Topic, ready func(), heard func(ports.Signal)) error {
	var channel string
	pooled, err := s.db.begin(ctx, s.db.pool, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, selectChannel, string(topic)).Scan(&channel)
	})
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer func() { _ = hangUp(conn) }()
	if _, err := conn.Exec(ctx, listen+channel); err != nil {
		return s.db.translate(err)
	}
	ready()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return s.db.translate(err)
		}
		heard(ports.Signal(notification.Payload))
	}
}
