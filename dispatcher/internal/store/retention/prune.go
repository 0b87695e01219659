package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/internal/clockjump"
)

// ClockRecord returns what a dispatcher last saved of its clock. Without that, the store's latest write
// stands for it, if that is in the past. The store need not have been started.
func (s *Store) ClockRecord(ctx context.Context) (record clockjump.Record, err error) {
	if err := s.own.Run(ctx, s.sql.ClockRecord(&record)); err != nil || !record.At.IsZero() {
		return record, unavailable(err)
	}
	var latest int64
	err = s.own.Run(ctx, s.sql.LatestWrite(&latest))
	record.At = s.clock.Now().Round(0)
	if latest > 0 && latest < schema.Micros(record.At) {
		record.At = schema.FromMicros(latest)
	}
	return record, unavailable(err)
}

// SaveClockRecord keeps a record for the other replicas, and for the next start.
func (s *Store) SaveClockRecord(ctx context.Context, record clockjump.Record) error {
	save, err := s.sql.SaveClockRecord(record)
	if err != nil {
		return err
	}
	return unavailable(s.db.Write(ctx, func(tx database.Tx) error { return tx.Send(ctx, save) }))
}
